package engine

// MindIE is Huawei's MindIE.
var MindIE = &Engine{Name: "mindie"}
