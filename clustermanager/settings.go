package clustermanager

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/suggest"
	"github.com/bobbin-cluster/bobbin/internal/units"
)

// Set changes one setting, as --conf KEY=VALUE does.
func (c *Config) Set(key, value string) error {
	settings := c.settings()
	set := settings[key]
	if name, ok := strings.CutPrefix(key, "env."); ok && name != "" {
		set = entry(c.Env, name, parseText)
	} else if name, ok := strings.CutPrefix(key, "user."); ok && name != "" {
		set = entry(c.User, name, parseText)
	} else if name, ok := strings.CutPrefix(key, "executor.resource."); ok && name != "" {
		set = entry(c.Executor.Resources, name, units.CountFrom(1))
	}
	if set == nil {
		return suggest.Unknown("setting", key, slices.Collect(maps.Keys(settings)))
	}
	if err := set(value); err != nil {
		return fmt.Errorf("%s=%s: %w", key, value, err)
	}
	return nil
}

func (c *Config) settings() map[string]func(string) error {
	return map[string]func(string) error{
		"driver.host":                field(&c.Driver.Host, parseText),
		"driver.max-attempts":        field(&c.Driver.MaxAttempts, units.CountFrom(1)),
		"driver.max-result-size":     field(&c.Driver.MaxResultBytes, units.ParseSize),
		"driver.metrics-address":     field(&c.Driver.MetricsAddress, parseText),
		"driver.event-log":           field(&c.Driver.EventLog, parseSwitch),
		"executor.timeout":           field(&c.Executor.Timeout, units.DurationFrom(time.Second)),
		"dynamic.min":                field(&c.Dynamic.Min, units.CountFrom(0)),
		"dynamic.initial":            field(&c.Dynamic.Initial, units.CountFrom(0)),
		"dynamic.max":                field(&c.Dynamic.Max, units.CountFrom(1)),
		"dynamic.backlog-timeout":    field(&c.Dynamic.BacklogTimeout, units.DurationFrom(0)),
		"dynamic.idle-timeout":       field(&c.Dynamic.IdleTimeout, units.DurationFrom(0)),
		"task.max-failures":          field(&c.Tasks.MaxFailures, units.CountFrom(1)),
		"task.locality-wait":         field(&c.Tasks.LocalityWait, units.DurationFrom(0)),
		"task.unschedulable-timeout": field(&c.Tasks.UnschedulableTimeout, units.DurationFrom(0)),
		"scheduler.mode":             field(&c.Tasks.Fair, parseFair),
		"scheduler.pools":            c.setPools,
		"speculation.enabled":        field(&c.Speculate.Enabled, parseSwitch),
		"speculation.multiplier":     field(&c.Speculate.Multiplier, parsePositive),
		"speculation.quantile":       field(&c.Speculate.Quantile, parsePositive),
		"speculation.min-run-time":   field(&c.Speculate.MinRunTime, units.DurationFrom(0)),
		"exclude.enabled":            field(&c.Exclude.Enabled, parseSwitch),
		"exclude.timeout":            field(&c.Exclude.Timeout, units.DurationFrom(time.Second)),
	}
}

func field[T any](to *T, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		value, err := parse(text)
		if err == nil {
			*to = value
		}
		return err
	}
}

func entry[T any](in map[string]T, name string, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		value, err := parse(text)
		if err == nil {
			in[name] = value
		}
		return err
	}
}

func parseText(text string) (string, error) { return text, nil }

func parseSwitch(text string) (bool, error) {
	on, err := strconv.ParseBool(text)
	if err != nil {
		return false, errors.New("want true or false")
	}
	return on, nil
}

func parsePositive(text string) (float64, error) {
	x, err := strconv.ParseFloat(text, 64)
	if err != nil || !(x > 0) || math.IsInf(x, 0) {
		return 0, errors.New("want a number above 0")
	}
	return x, nil
}

func parseFair(text string) (bool, error) {
	if mode := strings.ToLower(text); mode == "fair" || mode == "fifo" {
		return mode == "fair", nil
	}
	return false, suggest.Unknown("scheduling mode", text, []string{"fair", "fifo"})
}
