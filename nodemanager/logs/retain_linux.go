package logs

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/segments"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/disk"
)

// tokenLifetime is longer than any token can start a container. Until then, a folder has to stay as proof of use.
const tokenLifetime = time.Hour

// maxEnded bounds the ended applications whose logs are kept, which may be too small to reach any
// limit of size. The managers remember no more than this, and give no access to older ones.
var maxEnded = 10_000

// Finish marks an application as ended, which starts its retention, and drops the folders of
// containers that wrote nothing. None of its containers may be running.
func (s *Store) Finish(application string) error {
	dir := s.applicationDir(application)
	if !exists(dir) || s.finished(dir) {
		return nil
	}
	mark := filepath.Join(dir, finishedMark)
	if err := os.WriteFile(mark, nil, 0o600); err != nil {
		return err
	}
	containers, err := folders(dir)
	for _, container := range containers {
		_ = os.Remove(filepath.Join(dir, container)) // Fails unless it is empty.
	}
	return errors.Join(err, os.WriteFile(mark, strconv.AppendInt(nil, disk.TreeBytes(dir), 10), 0o600))
}

// Sweep deletes logs that are past their retention. While the rest exceed the total limit, it
// deletes those of ended applications, oldest first, then those of other containers that have ended.
func (s *Store) Sweep(now time.Time, running func(container string) bool) (keptBytes int64, err error) {
	type finished struct {
		dir   string
		at    time.Time
		bytes int64
	}
	limitBytes := s.config.TotalLimitBytes
	if size := disk.SizeBytes(s.config.Dir); size > 0 {
		limitBytes = min(limitBytes, size/2) // Or logs alone could keep a small node out of use for days.
	}
	var ended []finished
	var live []string
	applications, err := folders(s.config.Dir)
	for _, application := range applications {
		dir := s.applicationDir(application)
		mark := filepath.Join(dir, finishedMark)
		if info, err := os.Stat(mark); err == nil {
			text, _ := os.ReadFile(mark)
			bytes, _ := strconv.ParseInt(string(text), 10, 64)
			ended = append(ended, finished{dir, info.ModTime(), bytes})
			keptBytes += bytes
		} else {
			live = append(live, application)
			keptBytes += disk.TreeBytes(dir)
		}
	}
	slices.SortFunc(ended, func(a, b finished) int { return a.at.Compare(b.at) })
	for i, application := range ended {
		if now.Sub(application.at) > s.config.Retention || len(ended)-i > maxEnded || keptBytes > limitBytes {
			err = errors.Join(err, os.RemoveAll(application.dir))
			keptBytes -= application.bytes
		}
	}
	for _, application := range live {
		containers, _ := s.Containers(application)
		for _, container := range containers {
			if keptBytes > limitBytes && !running(container) {
				freed, failure := dropOutput(s.Dir(container), now)
				keptBytes, err = keptBytes-freed, errors.Join(err, failure)
			}
		}
	}
	return keptBytes, err
}

// dropOutput leaves an empty segment at the end of each stream, from which a reader learns of the cut.
func dropOutput(dir string, now time.Time) (freedBytes int64, err error) {
	if info, err := os.Stat(dir); err == nil && now.Sub(info.ModTime()) > tokenLifetime && os.Remove(dir) == nil {
		return info.Size(), nil
	}
	ends := map[string]int64{}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		stream, start, ok := segments.Parse(entry.Name())
		if info, _ := entry.Info(); ok && info != nil && info.Size() > 0 {
			ends[stream] = max(ends[stream], start+info.Size())
			freedBytes += info.Size()
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	for stream, end := range ends {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, segments.Name(stream, end)), nil, 0o600))
	}
	return freedBytes, err
}
