package servingtraceexporter

import "regexp"

var userInURL = regexp.MustCompile(`://[^/\s]*@`)

// redacted is an error without the user and password of its URL, which the OTLP/HTTP exporter repeats.
type redacted struct{ error }

func (r redacted) Error() string { return userInURL.ReplaceAllString(r.error.Error(), "://") }
func (r redacted) Unwrap() error { return r.error }
