package hadoopipc

import (
	"crypto/hmac"
	"crypto/md5" //nolint:gosec // The protocol offers nothing better.
	"crypto/rc4" //nolint:gosec // Its other ciphers are DES and two-key triple DES.
	"encoding/binary"
	"fmt"
	"hash"
	"io"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/hadoopipc/ipcpb"
)

const (
	clientToServer = "client-to-server"
	serverToClient = "server-to-client"

	macBytes     = 10
	trailerBytes = 6
	// sealOverheadBytes is room for a sealed frame's header, code and trailer.
	sealOverheadBytes = 1 << 10
)

// sealer is one direction of RFC 2831's confidentiality layer.
type sealer struct {
	cipher   *rc4.Cipher
	mac      hash.Hash
	sequence uint32
}

func (d digest) sealer(direction string) *sealer {
	key := string(d.sessionKey)
	cipher, _ := rc4.NewCipher(sum(key, "Digest H(A1) to ", direction, " sealing key magic constant")) //nolint:gosec // Any 16 bytes are a key.
	return &sealer{cipher: cipher, mac: hmac.New(md5.New, sum(key, "Digest session key to ", direction, " signing key magic constant"))}
}

// next returns the code and the trailer of the next message.
func (s *sealer) next(message []byte) (code, trailer []byte) {
	trailer = binary.BigEndian.AppendUint32([]byte{0, 1}, s.sequence)
	s.sequence++
	s.mac.Reset()
	s.mac.Write(trailer[2:])
	s.mac.Write(message)
	return s.mac.Sum(nil)[:macBytes], trailer
}

func (s *sealer) seal(message []byte) []byte {
	code, trailer := s.next(message)
	sealed := slices.Concat(message, code, trailer)
	secret := sealed[:len(sealed)-trailerBytes]
	s.cipher.XORKeyStream(secret, secret)
	return sealed
}

// open decrypts in place.
func (s *sealer) open(sealed []byte) ([]byte, error) {
	size := len(sealed) - macBytes - trailerBytes
	if size < 0 {
		return nil, errMalformed
	}
	s.cipher.XORKeyStream(sealed[:size+macBytes], sealed[:size+macBytes])
	if code, trailer := s.next(sealed[:size]); !hmac.Equal(sealed[size:], append(code, trailer...)) {
		return nil, fmt.Errorf("%w: its seal is broken", errMalformed)
	}
	return sealed[:size], nil
}

// sealedStream carries bytes inside SASL frames. Where one of those ends means nothing.
type sealedStream struct {
	raw     io.ReadWriter
	in, out *sealer
	// header begins each frame that is written, and peerHeader takes that of each that is read.
	header, peerHeader proto.Message
	limitBytes         int
	unread             []byte
}

func (s *sealedStream) Read(buffer []byte) (int, error) {
	for len(s.unread) == 0 {
		f, err := readFrame(s.raw, s.limitBytes+sealOverheadBytes)
		if err != nil {
			return 0, err
		}
		message := new(ipcpb.Sasl)
		if f.take(s.peerHeader, message) != nil || message.GetStep() != ipcpb.Sasl_WRAP {
			return 0, fmt.Errorf("%w: it is not sealed", errMalformed)
		}
		if s.unread, err = s.in.open(message.GetData()); err != nil {
			return 0, err
		}
	}
	n := copy(buffer, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *sealedStream) Write(data []byte) (int, error) {
	_, err := s.raw.Write(encodeFrame(s.header, &ipcpb.Sasl{Step: ipcpb.Sasl_WRAP.Enum(), Data: s.out.seal(data)}))
	return len(data), err
}
