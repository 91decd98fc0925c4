package servingtraceexporter

import "regexp"

var userInURL = regexp.MustCompile(`://[^/\s]*@`)

// redactedError hides the user and password of a URL, which the OTLP/HTTP exporter puts into its errors.
type redactedError struct{ error }

func (r redactedError) Error() string { return userInURL.ReplaceAllString(r.error.Error(), "://") }
func (r redactedError) Unwrap() error { return r.error }
