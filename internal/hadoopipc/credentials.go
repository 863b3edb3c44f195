package hadoopipc

import (
	"bytes"
	"errors"
	"fmt"
	"math/bits"

	"github.com/bobbin-cluster/bobbin/internal/hadoopipc/ipcpb"
)

// Credentials is what a file named by HADOOP_TOKEN_FILE_LOCATION holds.
type Credentials = ipcpb.Credentials

// Entry is a token or a secret, under an alias.
type Entry = ipcpb.Credentials_Entry

const (
	credentialsMagic = "HDTS"
	writableFormat   = 0
	protobufFormat   = 1

	// A Hadoop vint above 127 is a marker, this less the number of bytes, and then those bytes.
	vintMarker = 0x90
)

var errDamagedCredentials = errors.New("the credentials are damaged")

// EncodeCredentials writes the format that every version of Hadoop reads.
func EncodeCredentials(credentials *Credentials) []byte {
	data := appendVint(append([]byte(credentialsMagic), writableFormat), len(credentials.GetTokens()))
	for _, entry := range credentials.GetTokens() {
		token := entry.GetToken()
		data = appendFields(data, []byte(entry.GetAlias()), token.GetIdentifier(), token.GetPassword(), []byte(token.GetKind()), []byte(token.GetService()))
	}
	data = appendVint(data, len(credentials.GetSecrets()))
	for _, entry := range credentials.GetSecrets() {
		data = appendFields(data, []byte(entry.GetAlias()), entry.GetSecret())
	}
	return data
}

func appendFields(data []byte, fields ...[]byte) []byte {
	for _, field := range fields {
		data = append(appendVint(data, len(field)), field...)
	}
	return data
}

func appendVint(data []byte, n int) []byte {
	if n < 0x80 {
		return append(data, byte(n))
	}
	size := (bits.Len(uint(n)) + 7) / 8
	data = append(data, byte(vintMarker-size))
	for i := size - 1; i >= 0; i-- {
		data = append(data, byte(n>>(8*i)))
	}
	return data
}

// ParseCredentials reads either format. No data is no credentials, and bytes after the end are
// ignored, since Spark sends its whole buffer.
func ParseCredentials(data []byte) (*Credentials, error) {
	credentials := new(Credentials)
	if len(data) == 0 {
		return credentials, nil
	}
	rest, ok := bytes.CutPrefix(data, []byte(credentialsMagic))
	if !ok || len(rest) == 0 {
		return nil, errDamagedCredentials
	}
	switch format := rest[0]; format {
	case writableFormat:
		r := writableReader{rest: rest[1:]}
		if r.credentials(credentials); r.failed {
			return nil, errDamagedCredentials
		}
	case protobufFormat:
		if f := frame(rest[1:]); f.take(credentials) != nil {
			return nil, errDamagedCredentials
		}
	default:
		return nil, fmt.Errorf("the credentials have format %d, and Bobbin reads 0 and 1", format)
	}
	return credentials, nil
}

// writableReader yields nothing more once it has failed.
type writableReader struct {
	rest   []byte
	failed bool
}

func (r *writableReader) credentials(into *Credentials) {
	for n := r.vint(); n > 0 && !r.failed; n-- {
		into.Tokens = append(into.Tokens, &Entry{
			Alias: r.text(), Token: &Token{Identifier: r.field(), Password: r.field(), Kind: r.text(), Service: r.text()},
		})
	}
	for n := r.vint(); n > 0 && !r.failed; n-- {
		into.Secrets = append(into.Secrets, &Entry{Alias: r.text(), Secret: r.field()})
	}
}

func (r *writableReader) text() *string { return new(string(r.field())) }
func (r *writableReader) field() []byte { return r.take(r.vint()) }

func (r *writableReader) take(n int) (taken []byte) {
	if r.failed = r.failed || n < 0 || n > len(r.rest); !r.failed {
		taken, r.rest = r.rest[:n], r.rest[n:]
	}
	return taken
}

func (r *writableReader) vint() (n int) {
	first := r.take(1)
	if r.failed {
		return 0
	} else if first[0] < 0x80 {
		return int(first[0])
	}
	size := vintMarker - int(first[0])
	r.failed = size < 1 || size > 4 // The rest are negative, or too large for a length.
	for _, b := range r.take(size) {
		n = n<<8 | int(b)
	}
	return n
}
