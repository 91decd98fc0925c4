package engine

// SGLang is SGLang. Only its torch profiler traces are read.
var SGLang = &Engine{Name: "sglang"}
