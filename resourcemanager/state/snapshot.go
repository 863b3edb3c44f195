package state

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/ondisk"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state/statepb"
)

// Save writes a snapshot. Equal states give equal bytes.
func (c *Cluster) Save(to io.Writer) error {
	w := snapshotWriter{out: bufio.NewWriterSize(to, 64<<10)}
	w.write(&statepb.Record{Kind: &statepb.Record_Header{Header: &statepb.Header{
		Version: Version, Epoch: c.epoch, TimeMs: c.nowMs,
		LastApplication: c.lastApplication, LastIncarnation: c.lastIncarnation, Queues: c.queues,
	}}})
	for _, node := range c.nodes.Scan {
		w.write(&statepb.Record{Kind: &statepb.Record_Node{Node: node}})
	}
	for _, app := range c.applications.Scan {
		w.write(&statepb.Record{Kind: &statepb.Record_Application{Application: app.record()}})
	}
	for _, container := range c.containers.Scan {
		w.writeContainer(0, Completion{Container: container})
	}
	for key, completion := range c.completions.Scan {
		w.writeContainer(key.Number(), completion)
	}
	for key, count := range c.granted.Scan {
		w.write(&statepb.Record{Kind: &statepb.Record_Granted{Granted: &statepb.Entry{Key: uint64(key), Value: count}}})
	}
	for key := range c.visits.Scan {
		w.write(&statepb.Record{Kind: &statepb.Record_Visit{Visit: uint64(key)}})
	}
	for key, bytes := range c.history.Scan {
		w.write(&statepb.Record{Kind: &statepb.Record_History{History: &statepb.Entry{Key: uint64(key), Value: bytes}}})
	}
	for _, account := range c.accounts.Scan {
		w.write(&statepb.Record{Kind: &statepb.Record_Account{Account: account}})
	}
	for _, reservation := range c.reservations.Scan {
		w.write(&statepb.Record{Kind: &statepb.Record_Reservation{Reservation: reservation}})
	}
	w.write(&statepb.Record{Kind: &statepb.Record_End{End: true}})
	if w.err != nil {
		return w.err
	}
	return w.out.Flush()
}

func (a *Application) record() *statepb.Application {
	return &statepb.Application{Submit: a.Submit, Status: a.Status, Executors: a.Executors, Checkpoint: a.Checkpoint}
}

type snapshotWriter struct {
	out  *bufio.Writer
	size *api.Resources // of the last container
	err  error
}

func (w *snapshotWriter) write(record *statepb.Record) {
	if w.err == nil {
		_, w.err = protodelim.MarshalOptions{MarshalOptions: proto.MarshalOptions{Deterministic: true}}.MarshalTo(w.out, record)
	}
}

func (w *snapshotWriter) writeContainer(place uint32, c Completion) {
	record := &statepb.Container{
		Key: uint64(c.Key), Attempt: c.Attempt, Epoch: c.Epoch, Ask: c.Ask, Node: c.Node, Master: c.Master,
		GrantedMs: c.GrantedMs, Completion: place, Pid: c.Pid, FinishedMs: c.FinishedMs, Exit: c.Exit,
	}
	if !c.Size.FitsIn(w.size) || !w.size.FitsIn(c.Size) {
		record.Size, w.size = c.Size.Plus(nil), c.Size // The sum is never nil, and has one form for equal sizes.
	}
	w.write(&statepb.Record{Kind: &statepb.Record_Container{Container: record}})
}

// Load reads a snapshot that Save wrote.
func Load(from io.Reader) (*Cluster, error) {
	c, in := NewCluster(), bufio.NewReaderSize(from, 64<<10)
	var size *api.Resources
	for first := true; ; first = false {
		record := new(statepb.Record)
		if err := protodelim.UnmarshalFrom(in, record); err != nil {
			return nil, fmt.Errorf("the snapshot of applications is damaged or cut short: %w", err)
		}
		if first != (record.GetHeader() != nil) {
			return nil, errors.New("the snapshot of applications is damaged: its header is out of place")
		}
		switch kind := record.GetKind().(type) {
		case *statepb.Record_Header:
			h := kind.Header
			if err := ondisk.Check("the snapshot of applications", uint64(h.Version), Version); err != nil {
				return nil, err
			}
			c.epoch, c.nowMs = h.Epoch, h.TimeMs
			c.lastApplication, c.lastIncarnation, c.queues = h.LastApplication, h.LastIncarnation, h.Queues
		case *statepb.Record_Node:
			c.nodes.Load(kind.Node.Number, kind.Node)
		case *statepb.Record_Application:
			a := kind.Application
			if a.Submit == nil || len(a.Status.GetAttempts()) == 0 {
				return nil, errors.New("the snapshot of applications is damaged: an application is incomplete")
			}
			c.insert(&Application{Submit: a.Submit, Status: a.Status, Executors: a.Executors, Checkpoint: a.Checkpoint})
		case *statepb.Record_Container:
			if kind.Container.Size != nil {
				size = kind.Container.Size
			}
			c.loadContainer(kind.Container, size)
		case *statepb.Record_Granted:
			c.granted.Load(Key(kind.Granted.Key), kind.Granted.Value)
		case *statepb.Record_Visit:
			c.visits.Load(Key(kind.Visit), struct{}{})
		case *statepb.Record_History:
			c.remember(Key(kind.History.Key), kind.History.Value)
		case *statepb.Record_Account:
			c.accounts.Load(pair(kind.Account.User, kind.Account.Queue), kind.Account)
		case *statepb.Record_Reservation:
			c.reservations.Load(reservationKey(kind.Reservation.User, kind.Reservation.App), kind.Reservation)
		case *statepb.Record_End:
			return c, nil
		default:
			return nil, errors.New("the snapshot of applications is damaged: it holds a record of no known kind")
		}
	}
}

func (c *Cluster) loadContainer(r *statepb.Container, size *api.Resources) {
	container := Container{
		Key: Key(r.Key), Attempt: r.Attempt, Epoch: r.Epoch, Ask: r.Ask, Node: r.Node,
		Master: r.Master, GrantedMs: r.GrantedMs, Size: size,
	}
	if r.Completion == 0 {
		c.containers.Load(container.Key, container)
	} else {
		c.completions.Load(NewKey(container.Key.App(), r.Completion), Completion{container, r.Pid, r.FinishedMs, r.Exit})
	}
}
