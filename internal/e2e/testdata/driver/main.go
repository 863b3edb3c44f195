// Driver behaves as its first argument says.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
)

var inTask = graph.Define("in task", func(b *graph.Builder, args []string) graph.Action[graph.Outcome] {
	return graph.Action[graph.Outcome]{
		Final: b.Node(graph.Node{Name: args[0], Partitions: 1}),
		Task: func(t *graph.Task) ([]byte, error) {
			if args[0] == "crash" {
				os.Exit(9)
			}
			if args[0] == "task-exit" {
				os.Exit(0)
			}
			return os.ReadFile(filepath.Join(t.Worker.FilesDir, args[1]))
		},
		Drive: graph.RunAll,
	}
})

func main() {
	appmaster.Main(func(c *appmaster.Context) error {
		switch os.Args[1] {
		case "fail":
			return appmaster.Exit(7, errors.New("no luck"))
		case "panic":
			panic("no luck")
		case "die":
			go panic("no luck")
			time.Sleep(time.Hour)
		case "exit":
			os.Exit(0)
		case "goroutine-exit":
			go os.Exit(0)
			time.Sleep(time.Hour)
		case "crash", "task-exit":
			_, err := inTask.Run(c, os.Args[1:])
			return err
		case "read":
			for _, name := range os.Args[2:] {
				here, err := os.ReadFile(c.File(name))
				if err != nil {
					return err
				}
				there, err := inTask.Run(c, []string{"read", name})
				if err != nil {
					return err
				}
				fmt.Printf("%s %s\n", here, there.Results[0])
			}
		}
		return nil
	})
}
