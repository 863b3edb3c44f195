package hadoopipc

import (
	"crypto/md5" //nolint:gosec // The protocol offers nothing better.
	"encoding/base64"
	"encoding/hex"
	"errors"
	"regexp"
	"strings"
)

// The two qualities of protection in use, as RFC 2831 names them.
const (
	qopPlain   = "auth"
	qopPrivate = "auth-conf"
)

const (
	realm     = "default"
	digestURI = "/" + realm
	firstUse  = "00000001"
)

// directive matches NAME=VALUE or NAME="VALUE" and its comma. All values here are base64
// or fixed words, so none needs a backslash.
var directive = regexp.MustCompile(`^\s*([a-z-]+)=(?:"([^"\\]*)"|([^",\s]*))\s*(?:,|$)`)

func parseDirectives(text []byte) (map[string]string, error) {
	directives := map[string]string{}
	for len(text) > 0 {
		match := directive.FindSubmatch(text)
		if match == nil {
			return nil, errors.New("the DIGEST-MD5 message is malformed")
		}
		name := string(match[1])
		if _, twice := directives[name]; twice {
			return nil, errors.New("the DIGEST-MD5 message repeats a directive")
		}
		directives[name], text = string(match[2])+string(match[3]), text[len(match[0]):]
	}
	return directives, nil
}

// digest is one DIGEST-MD5 exchange, as either side computes it.
type digest struct {
	nonce, clientNonce, qop string
	sessionKey              []byte
}

func newDigest(identifier, password []byte, nonce, clientNonce, qop string) digest {
	secret := sum(base64.StdEncoding.EncodeToString(identifier), ":", realm, ":", base64.StdEncoding.EncodeToString(password))
	return digest{nonce, clientNonce, qop, sum(string(secret), ":", nonce, ":", clientNonce)}
}

func (d digest) clientProof() string { return d.proof("AUTHENTICATE") }
func (d digest) serverProof() string { return d.proof("") }

func (d digest) proof(method string) string {
	purpose := method + ":" + digestURI
	if d.qop == qopPrivate {
		purpose += ":" + strings.Repeat("0", 32)
	}
	parts := []string{hex.EncodeToString(d.sessionKey), d.nonce, firstUse, d.clientNonce, d.qop, hex.EncodeToString(sum(purpose))}
	return hex.EncodeToString(sum(strings.Join(parts, ":")))
}

func sum(parts ...string) []byte {
	hash := md5.Sum([]byte(strings.Join(parts, ""))) //nolint:gosec // As above.
	return hash[:]
}
