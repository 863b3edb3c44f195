// Wordcount counts the words of text files.
//
//	bobbin submit wordcount IN OUT
package main

import (
	"os"
	"strings"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
)

type paths struct{ In, Out string }

var countWords = dataset.Define("wordcount", func(b *dataset.Builder, p paths) dataset.Action[dataset.Saved] {
	lines := dataset.ReadLines(b, p.In)
	words := dataset.FlatMap(lines, strings.FieldsSeq)
	return dataset.SaveTSV(dataset.CountByValue(words), p.Out)
})

func main() {
	appmaster.Main(func(c *appmaster.Context) error {
		if len(os.Args) != 3 {
			return appmaster.Usage("IN OUT")
		}
		_, err := countWords.Run(c, paths{In: os.Args[1], Out: os.Args[2]})
		return err
	})
}
