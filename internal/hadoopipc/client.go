package hadoopipc

import (
	"bufio"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/hadoopipc/ipcpb"
)

const maxReplyBytes = 128 << 20

// Client makes one call at a time, as a Java client would. It lets tests do without a JVM.
type Client struct {
	net.Conn
	stream   io.ReadWriter
	lastCall int32
}

// NewClient proves on a socket that it holds the token. The client owns the socket even if that fails.
func NewClient(socket net.Conn, token *Token, private bool) (*Client, error) {
	c := &Client{Conn: socket, stream: duplex{bufio.NewReader(socket), socket}}
	if err := c.handshake(token, private); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return c, nil
}

func (c *Client) handshake(token *Token, private bool) error {
	if _, err := c.stream.Write(append([]byte(magic), ipcVersion, 0, authSASL)); err != nil {
		return err
	}
	offer, outcome := new(ipcpb.Sasl), new(ipcpb.Sasl)
	if err := c.exchange(offer, saslHeader(), &ipcpb.Sasl{Step: ipcpb.Sasl_NEGOTIATE.Enum()}); err != nil {
		return err
	} else if len(offer.GetOffers()) == 0 {
		return errors.New("the server takes no tokens")
	}
	challenge, err := parseDirectives(offer.GetOffers()[0].GetChallenge())
	if err != nil {
		return err
	}
	qop := qopPlain
	if private {
		qop = qopPrivate
	}
	d := newDigest(token.GetIdentifier(), token.GetPassword(), challenge["nonce"], rand.Text(), qop)
	response := fmt.Appendf(nil, `username=%q,realm=%q,nonce=%q,nc=%s,cnonce=%q,digest-uri=%q,response=%s,qop=%s,cipher="rc4"`,
		base64.StdEncoding.EncodeToString(token.GetIdentifier()), realm, d.nonce, firstUse, d.clientNonce, digestURI, d.clientProof(), qop)
	if err := c.exchange(outcome, saslHeader(), &ipcpb.Sasl{Step: ipcpb.Sasl_INITIATE.Enum(), Data: response}); err != nil {
		return err
	} else if string(outcome.GetData()) != "rspauth="+d.serverProof() {
		return errors.New("the server does not know the token's password")
	}
	if private {
		c.stream = &sealedStream{
			raw: c.stream, in: d.sealer(serverToClient), out: d.sealer(clientToServer), limitBytes: maxReplyBytes,
			header: saslHeader(), peerHeader: new(ipcpb.ReplyHeader),
		}
	}
	return nil
}

// Call fills in reply, or returns the server's Exception.
func (c *Client) Call(protocol, method string, request, reply proto.Message) error {
	c.lastCall++
	header := &ipcpb.CallHeader{Kind: new(int32(protobufKind)), CallId: new(c.lastCall)}
	return c.exchange(reply, header, &ipcpb.MethodHeader{Method: &method, Protocol: &protocol, Version: new(uint64(1))}, request)
}

func (c *Client) exchange(reply proto.Message, messages ...proto.Message) error {
	if _, err := c.stream.Write(encodeFrame(messages...)); err != nil {
		return err
	}
	f, err := readFrame(c.stream, maxReplyBytes)
	if err != nil {
		return err
	}
	header := new(ipcpb.ReplyHeader)
	if err := f.take(header); err != nil {
		return err
	} else if header.GetStatus() != ipcpb.ReplyHeader_OK {
		return &Exception{header.GetExceptionClass(), header.GetExceptionText()}
	}
	return f.take(reply)
}
