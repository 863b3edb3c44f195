package main

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"math"
	"os"
	"strings"

	"github.com/parquet-go/parquet-go"
)

// sumOfRows is the number of rows and the sum of their CRCs, with commas between fields.
func sumOfRows(parts []string) (string, error) {
	var rows, sum uint64
	err := eachPart(parts, func(data []byte) {
		for line := range bytes.Lines(bytes.ReplaceAll(data, []byte("\t"), []byte(","))) {
			rows++
			sum += uint64(crc32.ChecksumIEEE(bytes.TrimSuffix(line, []byte("\n"))))
		}
	})
	return fmt.Sprintf("%d:%d", rows, sum), err
}

// savedEvent is a row of the convert job, as another Parquet reader sees it.
type savedEvent struct {
	ID   int64  `parquet:"id"`
	Kind string `parquet:"kind"`
	User struct {
		Name   string `parquet:"name"`
		Age    int32  `parquet:"age"`
		Paying bool   `parquet:"paying"`
	} `parquet:"user"`
	Tags  []string `parquet:"tags,list"`
	Price float64  `parquet:"price"`
	Note  string   `parquet:"note"`
}

// sumOfEvents is sumOfRows for Parquet, with the price in cents.
func sumOfEvents(parts []string) (string, error) {
	var rows, sum uint64
	for _, part := range parts {
		events, err := parquet.ReadFile[savedEvent](part)
		if err != nil {
			return "", err
		}
		for _, e := range events {
			rows++
			sum += uint64(crc32.ChecksumIEEE(fmt.Appendf(nil, "%d,%s,%s,%d,%t,%s,%.0f,%s",
				e.ID, e.Kind, e.User.Name, e.User.Age, e.User.Paying, strings.Join(e.Tags, " "), math.Round(e.Price*100), e.Note)))
		}
	}
	return fmt.Sprintf("%d:%d", rows, sum), nil
}

// crcOfBytes is the size and the CRC of all parts, end to end.
func crcOfBytes(parts []string) (string, error) {
	size, crc := 0, uint32(0)
	err := eachPart(parts, func(data []byte) { size, crc = size+len(data), crc32.Update(crc, crc32.IEEETable, data) })
	return fmt.Sprintf("%d:%d", size, crc), err
}

func eachPart(parts []string, visit func([]byte)) error {
	for _, part := range parts {
		data, err := os.ReadFile(part)
		if err != nil {
			return err
		}
		visit(data)
	}
	return nil
}
