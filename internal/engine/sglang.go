package engine

// SGLang is SGLang, on any accelerator. Its request spans have RequestSpan within their name.
var SGLang = &Engine{
	Name:                 "sglang",
	RequestSpan:          "Req",
	PrefillIncludesQueue: true,
	SendsSpanOnAnyEnd:    true,
}
