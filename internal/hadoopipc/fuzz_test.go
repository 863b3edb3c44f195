package hadoopipc

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/hadoopipc/ipcpb"
	"github.com/bobbin-cluster/bobbin/internal/rpc"
)

// sink is a socket that takes whatever is written.
type sink struct{ net.Conn }

func (sink) Close() error                     { return nil }
func (sink) SetReadDeadline(time.Time) error  { return nil }
func (sink) SetWriteDeadline(time.Time) error { return nil }

func feed(data []byte) *connection {
	c := &connection{meter: new(rpc.MeteredReader), server: newServer(time.Second), socket: sink{}, buffer: bufio.NewReader(bytes.NewReader(data)), mayBePlain: true}
	c.stream, c.server.largeTurns = duplex{c.buffer, io.Discard}, make(chan struct{}, largeCalls)
	return c
}

func FuzzFrames(f *testing.F) {
	call := encodeFrame(&ipcpb.CallHeader{Kind: new(int32(protobufKind)), CallId: new(int32(1))}, &ipcpb.MethodHeader{Protocol: new("test"), Method: new("echo")}, &Token{Kind: new("x")})
	f.Add(call, false)
	f.Add(encodeFrame(&ipcpb.CallHeader{CallId: new(int32(pingCall))}), false)
	f.Add(encodeFrame(saslHeader(), &ipcpb.Sasl{Step: ipcpb.Sasl_WRAP.Enum(), Data: digest{}.sealer(clientToServer).seal(call)}), true)
	f.Fuzz(func(t *testing.T, data []byte, sealed bool) {
		c := feed(data)
		if sealed {
			c.seal(digest{})
		}
		_, ctx, _ := c.server.Identify(t.Context(), alice.Identifier)
		if c.answerCalls(ctx) == nil {
			t.Error("the end of the input went unnoticed")
		}
	})
}

func FuzzHandshake(f *testing.F) {
	step := func(step ipcpb.Sasl_Step, data string) []byte {
		return encodeFrame(saslHeader(), &ipcpb.Sasl{Step: &step, Data: []byte(data)})
	}
	response := `charset=utf-8,username="YWxpY2U=",realm="default",nonce="n",nc=00000001,cnonce="c",digest-uri="/default",response=00,qop=auth-conf,cipher="rc4"`
	f.Add(bytes.Join([][]byte{[]byte("hrpc\x09\x00\xdf"), step(ipcpb.Sasl_NEGOTIATE, ""), step(ipcpb.Sasl_INITIATE, response)}, nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := feed(data).handshake(t.Context()); err == nil {
			t.Error("a caller who never read the challenge got in")
		}
	})
}

func FuzzCredentials(f *testing.F) {
	f.Add([]byte(writable))
	f.Add(append([]byte("HDTS\x01"), encodeFrame(&Credentials{Tokens: []*Entry{{Alias: new("a"), Token: alice}}})[4:]...))
	f.Add([]byte("HDTS\x00\x8c\x7f\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		credentials, err := ParseCredentials(data)
		if err != nil {
			return
		}
		encoded := EncodeCredentials(credentials)
		again, err := ParseCredentials(encoded)
		if err != nil || !bytes.Equal(EncodeCredentials(again), encoded) || len(again.GetTokens()) != len(credentials.GetTokens()) {
			t.Errorf("%v became %v: %v", credentials, again, err)
		}
	})
}

// writable has a token, and a secret that is long enough for a length of two bytes.
var writable = "HDTS\x00\x01\x01a\x02id\x02pw\x04kind\x03h:1\x01\x01s\x8e\x01\x2c" + string(make([]byte, 300))

func TestCredentials(t *testing.T) {
	want := &Credentials{
		Tokens:  []*Entry{{Alias: new("a"), Token: &Token{Identifier: []byte("id"), Password: []byte("pw"), Kind: new("kind"), Service: new("h:1")}}},
		Secrets: []*Entry{{Alias: new("s"), Secret: make([]byte, 300)}},
	}
	if got, err := ParseCredentials([]byte(writable + "\x00\x00")); err != nil || !proto.Equal(got, want) {
		t.Errorf("got %v: %v", got, err)
	}
	if got := EncodeCredentials(want); string(got) != writable {
		t.Errorf("got %q", got)
	}
	for end := 1; end < len(writable); end++ {
		if _, err := ParseCredentials([]byte(writable[:end])); err == nil {
			t.Errorf("the first %d bytes passed for the whole", end)
		}
	}
}
