// Package hdfs registers hdfs:// with package storage. It speaks HDFS's own protocol, with
// simple authentication.
package hdfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os/user"
	"strings"
	"syscall"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"github.com/bobbin-cluster/bobbin/internal/storage"
)

func init() { storage.Register("hdfs", connect) }

const (
	defaultPort = "8020"
	dialTimeout = 5 * time.Second
	// ioTimeout is how long a server may be silent, as in Hadoop's client.
	ioTimeout = time.Minute
)

var dialer = net.Dialer{Timeout: dialTimeout}

type store struct {
	client  *hdfs.Client
	locator *locator
}

func connect(authority string, getenv func(string) string) (storage.Store, error) {
	var conf hadoopconf.HadoopConf
	var err error
	if dir := getenv("HADOOP_CONF_DIR"); dir != "" {
		if conf, err = hadoopconf.Load(dir); err != nil {
			return nil, fmt.Errorf("HADOOP_CONF_DIR: %w", err)
		}
	}
	options := hdfs.ClientOptionsFromConf(conf)
	if options.KerberosClient != nil {
		return nil, errors.New("HADOOP_CONF_DIR asks for Kerberos, which Bobbin does not support")
	}
	if options.Addresses, err = nameNodes(authority, conf); err != nil {
		return nil, err
	}
	if options.User = getenv("HADOOP_USER_NAME"); options.User == "" {
		current, err := user.Current()
		if err != nil {
			return nil, fmt.Errorf("set HADOOP_USER_NAME: %w", err)
		}
		options.User = current.Username
	}
	options.NamenodeDialFunc, options.DatanodeDialFunc = dialer.DialContext, dialer.DialContext
	options.NamenodeReadTimeout, options.NamenodeWriteTimeout = ioTimeout, ioTimeout
	options.DatanodeRecovery = true
	client, err := hdfs.NewClient(options)
	if err != nil {
		return nil, err
	}
	return &store{client, &locator{addresses: options.Addresses, user: options.User}}, nil
}

// nameNodes takes an authority that is a name service, a list of hosts, or empty for fs.defaultFS.
func nameNodes(authority string, conf hadoopconf.HadoopConf) ([]string, error) {
	if authority == "" {
		standard, err := url.Parse(cmp.Or(conf["fs.defaultFS"], conf["fs.default.name"]))
		if err != nil || standard.Scheme != "hdfs" {
			return nil, errors.New("the URL names no name node, and HADOOP_CONF_DIR sets no fs.defaultFS")
		}
		authority = standard.Host
	}
	if members := conf.NamenodesForNameservice(authority); len(members) > 0 {
		return members, nil
	}
	addresses := strings.Split(authority, ",")
	for i, address := range addresses {
		if _, _, err := net.SplitHostPort(address); err != nil {
			addresses[i] = address + ":" + defaultPort
		}
	}
	return addresses, nil
}

// explain cuts the Java stack trace from a server's error.
func explain(err error) error {
	var remote hdfs.Error
	if !errors.As(err, &remote) {
		return err
	}
	cause, _, _ := strings.Cut(remote.Message(), "\n")
	if strings.Contains(cause, "is not empty") {
		return fs.ErrExist
	}
	return errors.New(cmp.Or(cause, remote.Exception()))
}

func (s *store) Stat(_ context.Context, name string) (storage.Info, error) {
	info, err := s.client.Stat(name)
	if err != nil {
		return storage.Info{}, explain(err)
	}
	return storage.InfoOf(info), nil
}

func (s *store) List(_ context.Context, dir string) ([]storage.Info, error) {
	entries, err := s.client.ReadDir(dir)
	if err != nil {
		if info, statErr := s.client.Stat(dir); statErr == nil && !info.IsDir() {
			return nil, syscall.ENOTDIR
		}
	}
	children := make([]storage.Info, len(entries))
	for i, entry := range entries {
		children[i] = storage.InfoOf(entry)
	}
	return children, explain(err)
}

func (s *store) Blocks(ctx context.Context, name string) ([]storage.Block, error) {
	return s.locator.blocks(ctx, name)
}

func (s *store) MkdirAll(_ context.Context, dir string) error {
	return explain(s.client.MkdirAll(dir, 0o755))
}

func (s *store) Rename(_ context.Context, from, to string) error {
	// An output that was made private beforehand stays so.
	if replaced, err := s.client.Stat(to); err == nil && replaced.IsDir() {
		if err := s.client.Chmod(from, replaced.Mode()&^fs.ModeDir); err != nil {
			return explain(err)
		}
	}
	return explain(s.client.Rename(from, to))
}

func (s *store) RemoveAll(_ context.Context, name string) error {
	return explain(s.client.RemoveAll(name))
}

func (s *store) HasFolders() bool { return true }

func (s *store) Close() error {
	s.locator.close()
	return s.client.Close()
}
