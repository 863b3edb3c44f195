package hadoopipc

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"io"

	"github.com/bobbin-cluster/bobbin/internal/hadoopipc/ipcpb"
)

const remedy = "run `bobbin hadoop-config DIR` and source DIR/env.sh"

func saslHeader() *ipcpb.CallHeader { return &ipcpb.CallHeader{CallId: new(int32(saslCall))} }

// handshake returns the context of a caller who has proved to hold a token.
func (c *connection) handshake(ctx context.Context) (context.Context, error) {
	var greeting [greetingBytes]byte
	if _, err := io.ReadFull(c.stream, greeting[:]); err != nil {
		return nil, err
	}
	switch {
	case string(greeting[:len(magic)]) != magic:
		return nil, errMalformed
	case greeting[len(magic)] != ipcVersion:
		return nil, Throw(wrongVersion, "this server speaks version %d of Hadoop IPC, not %d", ipcVersion, greeting[len(magic)])
	case greeting[greetingBytes-1] != authSASL:
		return nil, Throw(AccessControl, "Bobbin takes tokens only, never a claimed user name: %s", remedy)
	}
	if _, err := c.expect(ipcpb.Sasl_NEGOTIATE); err != nil {
		return nil, err
	}
	nonce, qops := rand.Text(), qopPrivate
	if c.mayBePlain {
		qops += "," + qopPlain
	}
	if err := c.sendSasl(&ipcpb.Sasl{Step: ipcpb.Sasl_NEGOTIATE.Enum(), Offers: []*ipcpb.Sasl_Offer{{
		Method: new("TOKEN"), Mechanism: new("DIGEST-MD5"), Protocol: new(""), Server: new(realm),
		Challenge: fmt.Appendf(nil, `realm=%q,nonce=%q,qop=%q,charset=utf-8,cipher="rc4",algorithm=md5-sess`, realm, nonce, qops),
	}}}); err != nil {
		return nil, err
	}
	response, err := c.expect(ipcpb.Sasl_INITIATE)
	if err != nil {
		return nil, err
	}
	ctx, d, err := c.verify(ctx, response, nonce)
	if err != nil {
		return nil, err
	}
	if err := c.sendSasl(&ipcpb.Sasl{Step: ipcpb.Sasl_SUCCESS.Enum(), Data: []byte("rspauth=" + d.serverProof())}); err != nil {
		return nil, err
	}
	if d.qop == qopPrivate {
		c.seal(d)
	}
	return ctx, nil
}

func (c *connection) seal(d digest) {
	c.stream = &sealedStream{
		raw: c.stream, in: d.sealer(clientToServer), out: d.sealer(serverToClient), limitBytes: MaxFrameBytes,
		header: replyHeader(saslHeader(), ipcpb.ReplyHeader_OK), peerHeader: new(ipcpb.CallHeader),
	}
}

func (c *connection) expect(step ipcpb.Sasl_Step) ([]byte, error) {
	f, err := readFrame(c.stream, maxHandshakeBytes)
	if err != nil {
		return nil, err
	}
	header, message := new(ipcpb.CallHeader), new(ipcpb.Sasl)
	if f.take(header, message) != nil || header.GetCallId() != saslCall || message.GetStep() != step {
		return nil, Throw(AccessControl, "the token handshake is out of order: %s", remedy)
	}
	return message.GetData(), nil
}

func (c *connection) sendSasl(message *ipcpb.Sasl) error {
	return c.send(replyHeader(saslHeader(), ipcpb.ReplyHeader_OK), message)
}

func (c *connection) verify(ctx context.Context, response []byte, nonce string) (context.Context, digest, error) {
	said, err := parseDirectives(response)
	if err != nil {
		return nil, digest{}, Throw(AccessControl, "%v", err)
	}
	qop := said["qop"]
	if private := qop == qopPrivate && said["cipher"] == "rc4"; !private && (qop != qopPlain || !c.mayBePlain) {
		return nil, digest{}, Throw(AccessControl, "this port needs hadoop.rpc.protection=privacy: %s", remedy)
	}
	identifier, err := base64.StdEncoding.DecodeString(said["username"])
	if err != nil {
		return nil, digest{}, Throw(InvalidToken, "the token's identifier is not in base64")
	}
	password, ctx, err := c.server.Identify(ctx, identifier)
	if err != nil {
		return nil, digest{}, err
	}
	// The proof covers our own nonce, realm and address, so what the client says of those need not be read.
	d := newDigest(identifier, password, nonce, said["cnonce"], qop)
	if subtle.ConstantTimeCompare([]byte(d.clientProof()), []byte(said["response"])) != 1 {
		return nil, digest{}, ErrForeignToken
	}
	return ctx, d, nil
}

// ErrForeignToken refuses a token that is damaged, or another cluster's.
var ErrForeignToken = Throw(InvalidToken, "the token was not issued by this cluster: %s", remedy)
