package scheduler

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// A setting is one key of a queue in the queue file. show returns "" for one that is not in force.
type setting struct {
	key  string
	read func(*queueConfig, *yaml.Node) error
	show func(*queueConfig) string
}

var settings = []setting{
	scalar("guarantee", func(q *queueConfig) *float64 { return &q.guaranteed }, parsePercent, percent),
	scalar("maximum", func(q *queueConfig) *float64 { return &q.allowed }, parsePositivePercent, percent),
	scalar("weight", func(q *queueConfig) *float64 { return &q.weight }, parseWeight, number),
	scalar("order", func(q *queueConfig) *string { return &q.order }, oneOf(orderFIFO, orderFair), printed),
	scalar("placement", func(q *queueConfig) *Strategy { return &q.strategy }, oneOf(Spread, Pack), printed),
	scalar("master-share", func(q *queueConfig) *float64 { return &q.masterShare }, parsePercent, percent),
	scalar("user-minimum", func(q *queueConfig) *float64 { return &q.userMinimum }, parsePercent, percent),
	scalar("user-maximum", func(q *queueConfig) *float64 { return &q.userMaximum }, parsePositivePercent, percent),
	scalar("max-applications", func(q *queueConfig) *int { return &q.maxApplications }, parseCount, unlessZero),
	scalar("max-running", func(q *queueConfig) *int { return &q.maxRunning }, parseCount, unlessZero),
	{"largest-container", readLargest, showLargest},
	scalar("start-deadline", func(q *queueConfig) *time.Duration { return &q.startDeadline }, parseDuration, unlessZero),
	scalar("lifetime", func(q *queueConfig) *time.Duration { return &q.lifetime }, parseDuration, unlessZero),
	scalar("preemptible", func(q *queueConfig) *bool { return &q.preemptible }, parseBool, printed),
	scalar("preemption-grace", func(q *queueConfig) *time.Duration { return &q.grace }, parseDuration, printed),
	scalar("stopped", func(q *queueConfig) *bool { return &q.stopped }, parseBool, printed),
	userList("submit", func(q *queueConfig) *[]string { return &q.submit }, "nobody"),
	userList("admin", func(q *queueConfig) *[]string { return &q.admin }, ""),
}

func scalar[T any](key string, field func(*queueConfig) *T, parse func(string) (T, error), show func(T) string) setting {
	return setting{
		key: key,
		read: func(q *queueConfig, n *yaml.Node) (err error) {
			*field(q), err = readScalar(key, n, parse)
			return err
		},
		show: func(q *queueConfig) string { return show(*field(q)) },
	}
}

func readScalar[T any](key string, n *yaml.Node, parse func(string) (T, error)) (T, error) {
	value, err := parse(n.Value)
	switch {
	case n.Kind != yaml.ScalarNode:
		return value, errorAt(n.Line, "%s must be a single value", key)
	case err != nil:
		return value, errorAt(n.Line, "%s is %q; it must be %v", key, n.Value, err)
	}
	return value, nil
}

func userList(key string, field func(*queueConfig) *[]string, empty string) setting {
	return setting{
		key: key,
		read: func(q *queueConfig, n *yaml.Node) (err error) {
			*field(q), err = readNames(key, n)
			return err
		},
		show: func(q *queueConfig) string { return cmp.Or(strings.Join(*field(q), ", "), empty) },
	}
}

func readLargest(q *queueConfig, n *yaml.Node) error {
	fields, err := readFields(n, "largest-container", api.ResourceCores, api.ResourceMemory)
	if err != nil {
		return err
	}
	if len(fields) != 2 {
		return errorAt(n.Line, "largest-container needs both cores and memory")
	}
	count, coresErr := readScalar("cores", fields[api.ResourceCores], parseCount)
	bytes, memoryErr := readScalar("memory", fields[api.ResourceMemory], parseSize)
	q.largest = api.NewResources(int64(count), bytes)
	return cmp.Or(coresErr, memoryErr)
}

func showLargest(q *queueConfig) string {
	if q.largest == nil {
		return ""
	}
	return q.largest.Text()
}

// The errors of these parsers complete the sentence "it must be".

// parsePercent wants the sign, since 0.5 or 1 could be a fraction as well.
func parsePercent(text string) (float64, error) {
	digits, signed := strings.CutSuffix(text, "%")
	value, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if inRange := value >= 0 && value <= 100; err != nil || !inRange || !signed && value != 0 {
		return 0, errors.New("a percentage from 0% to 100%, with its sign")
	}
	return value / 100, nil
}

func parsePositivePercent(text string) (float64, error) {
	value, err := parsePercent(text)
	if err != nil || value == 0 {
		return 0, errors.New("a percentage above 0% and up to 100%, with its sign")
	}
	return value, nil
}

func parseWeight(text string) (float64, error) {
	value, err := strconv.ParseFloat(text, 64)
	if inRange := value >= 0.001 && value <= 1e6; err != nil || !inRange {
		return 0, errors.New("a number from 0.001 to 1000000")
	}
	return value, nil
}

func parseCount(text string) (int, error) {
	value, err := strconv.Atoi(text)
	if err != nil || value < 1 || value > 1e6 {
		return 0, errors.New("a whole number from 1 to 1000000")
	}
	return value, nil
}

func parseSize(text string) (int64, error) {
	value, err := units.ParseSize(text)
	if err != nil || value == 0 {
		return 0, errors.New("a size such as 512m or 8g")
	}
	return value, nil
}

func parseDuration(text string) (time.Duration, error) {
	value, err := time.ParseDuration(text)
	if err != nil || value < 0 || value > 10*365*24*time.Hour {
		return 0, errors.New("a duration such as 30s or 12h, of ten years at most")
	}
	return value, nil
}

func parseBool(text string) (value bool, err error) {
	if text == "" || yaml.Unmarshal([]byte(text), &value) != nil {
		return false, errors.New("true or false")
	}
	return value, nil
}

func oneOf[T ~string](a, b T) func(string) (T, error) {
	return func(text string) (T, error) {
		if value := T(strings.ToLower(text)); value == a || value == b {
			return value, nil
		}
		return "", fmt.Errorf("%s or %s", a, b)
	}
}

func percent(fraction float64) string { return units.FormatPercent(fraction) }
func number(value float64) string     { return strconv.FormatFloat(value, 'f', -1, 64) }
func printed[T any](value T) string   { return fmt.Sprint(value) }

func unlessZero[T comparable](value T) string {
	var zero T
	if value == zero {
		return ""
	}
	return printed(value)
}
