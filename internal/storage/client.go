package storage

import (
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"strings"
	"sync"
)

// Driver connects to the store at a URL's authority, taking credentials from getenv alone.
type Driver func(authority string, getenv func(string) string) (Store, error)

var drivers = map[string]Driver{}

// Register makes a scheme usable. It is called from init functions.
func Register(scheme string, driver Driver) {
	if drivers[scheme] != nil {
		panic("storage: scheme " + scheme + " is registered twice")
	}
	drivers[scheme] = driver
}

// optIn names the package that a program imports for each scheme.
var optIn = map[string]string{"s3": "s3", "s3a": "s3", "hdfs": "hdfs"}

// Variables lists the environment variables that stores read. A container needs its
// submitter's values of them. Some are secrets.
var Variables = []string{
	"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN",
	"AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3",
	"HADOOP_USER_NAME", "HADOOP_CONF_DIR",
}

// Client resolves paths for one identity, and keeps its connections.
type Client struct {
	getenv func(string) string

	mu     sync.Mutex
	stores map[string]Store
}

// NewClient returns a client that takes its credentials from getenv.
func NewClient(getenv func(string) string) *Client {
	return &Client{getenv: getenv, stores: map[string]Store{}}
}

// Process acts as this process. It is never closed.
var Process = NewClient(os.Getenv)

var urlForm = regexp.MustCompile(`(?s)^([A-Za-z][A-Za-z0-9+.-]*)://([^/]*)(.*)$`)

// Resolve finds the store of a local path or a URL. A relative path is taken from workDir.
// Nothing is unescaped: a percent sign or a question mark is part of the name.
func (c *Client) Resolve(name, workDir string) (Path, error) {
	if strings.HasPrefix(name, "file:/") && !strings.HasPrefix(name, "file://") {
		name = strings.TrimPrefix(name, "file:") // as Hadoop prints it
	}
	url := urlForm.FindStringSubmatch(name)
	if url == nil {
		return resolveLocal(name, workDir)
	}
	scheme, authority, rest := strings.ToLower(url[1]), url[2], path.Clean("/"+url[3])
	if scheme == "file" {
		if authority != "" && authority != "localhost" {
			return Path{}, fmt.Errorf("%s: a file URL has three slashes, as in file:///data", Quote(name))
		}
		return resolveLocal(rest, "")
	}
	if strings.Contains(authority, "@") {
		return Path{}, fmt.Errorf("a %s:// URL takes its credentials from the environment, not from the URL", scheme)
	}
	store, err := c.connect(scheme, authority)
	if err != nil {
		return Path{}, fmt.Errorf("%s: %w", Quote(name), err)
	}
	return Path{store: store, root: scheme + "://" + authority, name: rest}, nil
}

func (c *Client) connect(scheme, authority string) (Store, error) {
	driver := drivers[scheme]
	if driver == nil {
		if pkg, ok := optIn[scheme]; ok {
			return nil, fmt.Errorf(`%w: add import _ "github.com/bobbin-cluster/bobbin/appmaster/dataset/%s" to the program`, ErrNoStore, pkg)
		}
		return nil, fmt.Errorf("%w: use a path, file://, s3:// or hdfs://", ErrNoStore)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	key := scheme + "://" + authority
	if c.stores[key] == nil {
		store, err := driver(authority, c.getenv)
		if err != nil {
			return nil, err
		}
		c.stores[key] = store
	}
	return c.stores[key], nil
}

// Close drops the client's connections.
func (c *Client) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var errs []error
	for _, store := range c.stores {
		errs = append(errs, store.Close())
	}
	clear(c.stores)
	return errors.Join(errs...)
}
