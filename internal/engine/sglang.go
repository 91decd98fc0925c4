package engine

// SGLang is SGLang. Its request spans have RequestSpan within their name.
var SGLang = &Engine{Name: "sglang", RequestSpan: "Req"}
