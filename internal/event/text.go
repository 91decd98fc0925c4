package event

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

const (
	// MaxTextSize is the length in bytes above which ShortText cuts.
	MaxTextSize = 256
	// keptSize is above every Traits.MaxListedIDLength, so that an engine's own cut still matches.
	keptSize = 160
	// affixSize bounds the numbers that are kept at each end.
	affixSize = 64
)

// An engine puts a choice's number before a client's id, and a prompt's number or a random one after it.
var (
	idPrefix = regexp.MustCompile(`^(\d{1,9}_)+`)
	idSuffix = regexp.MustCompile(`(-(\d{1,9}|[0-9a-f]{8}))+$`)
)

// ShortText is ValidText for a request's id, and for other text that is copied many times.
// Long text becomes its beginning and a hash. The numbers at its ends stay as they are and out of
// the hash, so the ids that an engine makes of one client's id differ afterwards as they did before.
func ShortText[T string | []byte](text T) string {
	valid := ValidText(text)
	if len(valid) <= MaxTextSize {
		return valid
	}
	prefix := idPrefix.FindString(valid[:affixSize])
	suffix := idSuffix.FindString(valid[len(valid)-affixSize:])
	core := valid[len(prefix) : len(valid)-len(suffix)]
	if len(core) <= MaxTextSize {
		return valid
	}
	hash := sha256.Sum256([]byte(core))
	beginning := strings.ToValidUTF8(core[:keptSize], "")
	return fmt.Sprintf("%s%s~%x%s", prefix, beginning, hash[:16], suffix)
}
