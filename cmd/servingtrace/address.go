package main

import (
	"errors"
	"net/url"
)

// webAddress does not repeat the text in its error, since that may hold a password.
func webAddress(text string) (*url.URL, error) {
	address, err := url.Parse(text)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" {
		return nil, errors.New("expected a URL that begins with http:// or https:// and a host")
	}
	if address.User != nil || address.RawQuery != "" || address.Fragment != "" {
		return nil, errors.New("the URL must have no user, password, query or fragment")
	}
	return address, nil
}
