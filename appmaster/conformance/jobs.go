package conformance

import (
	"bytes"
	"context"
	"errors"
	"os"
	"strconv"

	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
)

const credentialVariable = "BOBBIN_CONFORMANCE_SECRET" //nolint:gosec // The name of a variable.

type behaviour int

const (
	returnPartition behaviour = iota
	returnData
	returnExecutor
	returnCredential
	failFirstTry
	panicInSecond
	hangButFirst
	hangOnExecutor
	commit
	meet
)

type taskArgs struct {
	Count int
	Do    behaviour
	Data  []byte
}

var tasks = graph.Define("conformance.tasks", func(b *graph.Builder, args taskArgs) graph.Action[graph.Outcome] {
	return graph.Action[graph.Outcome]{
		Final: b.Node(graph.Node{Name: "check", Partitions: args.Count, Barrier: args.Do == meet}),
		Task:  args.run,
		Drive: graph.RunAll,
	}
})

func (args taskArgs) run(t *graph.Task) ([]byte, error) {
	partition := []byte(strconv.Itoa(t.Partition))
	switch {
	case args.Do == returnData:
		return args.Data, nil
	case args.Do == returnExecutor:
		return []byte(t.Worker.Executor), nil
	case args.Do == returnCredential:
		return []byte(os.Getenv(credentialVariable)), nil
	case args.Do == failFirstTry && t.Attempt == 0:
		return nil, errors.New("the first try fails")
	case args.Do == panicInSecond && t.Partition == 1:
		panic("on purpose")
	case args.Do == hangButFirst && t.Partition > 0, args.Do == hangOnExecutor && t.Worker.Executor == string(args.Data):
		<-t.Context.Done()
		return nil, context.Cause(t.Context)
	case args.Do == commit:
		return partition, t.RequestCommit()
	case args.Do == meet:
		messages, err := t.Barrier(partition)
		return bytes.Join(messages, nil), err
	}
	return partition, nil
}

const residues = 10

var sumByResidue = dataset.Define("conformance.shuffle", func(b *dataset.Builder, n int) dataset.Action[[]dataset.Pair[int, int]] {
	pairs := dataset.MapPairs(dataset.Range(b, n, dataset.Partitions(8)), func(i int) (int, int) { return i % residues, i })
	return dataset.ReduceByKey(pairs, dataset.Sum, dataset.Partitions(4)).Collect()
})
