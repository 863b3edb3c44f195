package rpc

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func TestOutboxSendsWhatPiledUpAsOneBatchInOrder(t *testing.T) {
	outbox := NewOutbox[int](10)
	outbox.Put(1)
	var batches [][]int
	err := outbox.Run(t.Context(), func(batch []int) error {
		if batches = append(batches, batch); len(batches) == 1 {
			outbox.Put(2)
			outbox.Put(3, 4)
			outbox.Close()
		}
		return nil
	})
	if err != nil || !slices.EqualFunc(batches, [][]int{{1}, {2, 3, 4}}, slices.Equal) || outbox.Put(5) {
		t.Fatal(batches, err)
	}
}

func TestAnOutboxThatOverflowsSendsNothingAfterTheGap(t *testing.T) {
	outbox := NewOutbox[int](2)
	if !outbox.Put(1, 2) || outbox.Put(3) || outbox.Put(4) {
		t.Fatal("the limit does not hold")
	}
	if err := outbox.Run(t.Context(), func([]int) error { return errors.New("sent") }); !errors.Is(err, ErrOutboxFull) {
		t.Fatal(err)
	}
}

func TestPlainKeepsTheCodeAndDropsTheNoise(t *testing.T) {
	err := Plain(status.Error(codes.Canceled, "gone"))
	if err.Error() != "gone" || status.Code(err) != codes.Canceled || !errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		t.Fatal(err)
	}
}

type chunk []byte

func (c chunk) GetData() []byte { return c }

func TestChunksCarryAFileWhole(t *testing.T) {
	content := bytes.Repeat([]byte("0123456"), ChunkBytes/2)
	var chunks []chunk
	n, err := ChunkWriter(func(data []byte) error {
		chunks = append(chunks, slices.Clone(data))
		return nil
	}).Write(content)
	if err != nil || n != len(content) || len(chunks) != 4 {
		t.Fatal(n, len(chunks), err)
	}
	var received bytes.Buffer
	_, err = Receive(&received, func() (next chunk, _ error) {
		if len(chunks) == 0 {
			return next, io.EOF
		}
		next, chunks = chunks[0], chunks[1:]
		return next, nil
	})
	if err != nil || !bytes.Equal(received.Bytes(), content) {
		t.Fatal(received.Len(), err)
	}
}
