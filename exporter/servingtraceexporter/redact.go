package servingtraceexporter

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// leastSecret is the length from which a value is hidden wherever it stands. Hiding
// a shorter one, such as the 1 of v=1, would garble the message.
const leastSecret = 6

var (
	// userInEndpoint matches an endpoint up to the end of its user and password. It need not have a scheme.
	userInEndpoint = regexp.MustCompile(`^(\w+://)?[^?#]*@`)
	userInURL      = regexp.MustCompile(`://[^/\s]*@`)
	queryInURL     = regexp.MustCompile(`(://[^\s?"]*)\?[^\s"]*`)
)

// Redact returns an endpoint without its user, password, query and fragment.
func Redact(endpoint string) string {
	endpoint = userInEndpoint.ReplaceAllString(endpoint, "$1")
	if at := strings.IndexAny(endpoint, "?#"); at >= 0 {
		return endpoint[:at]
	}
	return endpoint
}

// redactor hides credentials in a message. The OTLP/HTTP exporter puts its URL
// into errors, and a back end may repeat what it was sent.
type redactor struct{ secrets *strings.Replacer }

func newRedactor(config *Config) redactor {
	var secrets []string
	if endpoint, err := url.Parse(config.tracesURL); err == nil {
		password, _ := endpoint.User.Password()
		secrets = append(secrets, password, endpoint.RawQuery, endpoint.EscapedFragment())
		for pair := range strings.SplitSeq(endpoint.RawQuery, "&") {
			value := pair[strings.Index(pair, "=")+1:]
			decoded, _ := url.QueryUnescape(value)
			secrets = append(secrets, value, decoded)
		}
	}
	for _, value := range config.Headers.Iter {
		_, token, _ := strings.Cut(string(value), " ") // As in "Bearer TOKEN".
		secrets = append(secrets, string(value), token)
	}
	// One secret can begin with another, and the replacer takes the first that matches.
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= leastSecret {
			pairs = append(pairs, secret, "[hidden]")
		}
	}
	return redactor{strings.NewReplacer(pairs...)}
}

func (r redactor) text(text string) string {
	text = userInURL.ReplaceAllString(r.secrets.Replace(text), "://")
	return queryInURL.ReplaceAllString(text, "$1")
}

// redactedError keeps the cause, for its gRPC code and its wait before a retry.
type redactedError struct {
	text  string
	cause error
}

func (r redactedError) Error() string { return r.text }
func (r redactedError) Unwrap() error { return r.cause }
