package hadoopconf

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/atomicfile"
	"github.com/bobbin-cluster/bobbin/internal/hadoopipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoopipc/yarnpb"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// tokenFile is in a folder of its own, because Spark ships every file at the top of HADOOP_CONF_DIR.
const tokenFile = "private/user.token"

// Folder describes all that one user's Hadoop clients need.
type Folder struct {
	Dir string
	// Managers are those that Reachable chose.
	Managers []*api.Manager
	// Bearer is the user's credential.
	Bearer string
	// DefaultFS is where clients stage their files. Every node must see it.
	DefaultFS string
	// SparkHome, if set, is where Spark is on every node, which spares each job the upload of it.
	SparkHome string
}

// Write makes the folder, or brings it up to date. It replaces no file that it did not write.
func (f Folder) Write(ctx context.Context) (err error) {
	if len(f.Managers) == 0 {
		return errors.New("no resource manager has a Hadoop port: start the managers and nodes with --hadoop-listen")
	}
	if f.Dir, err = filepath.Abs(f.Dir); err != nil {
		return err
	}
	if strings.ContainsAny(f.Dir, ":,") {
		return fmt.Errorf("the path %q holds a colon or a comma, at which Hadoop would split it", f.Dir)
	}
	files := Site(f.Managers, Property{"fs.defaultFS", f.DefaultFS})
	files["env.sh"], files["spark-defaults.conf"] = f.script(), f.sparkDefaults()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		path := filepath.Join(f.Dir, name)
		if old, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) && !bytes.Contains(old, []byte(mark)) {
			return errors.Join(err, fmt.Errorf("%s is not one of ours, so it stays: name a new folder", path))
		}
	}
	if files[tokenFile], err = f.credentials(ctx); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(f.Dir, filepath.Dir(tokenFile)), 0o700); err != nil {
		return err
	}
	for name, content := range files {
		err = errors.Join(err, atomicfile.Write(filepath.Join(f.Dir, name), []byte(content)))
	}
	return err
}

// credentials names each manager by number too: a client picks a token by the IP address that it dials.
func (f Folder) credentials(ctx context.Context) (string, error) {
	token, err := hadoopipc.DeriveFromBearer(yarnpb.UserTokenKind, f.Bearer)
	if err != nil {
		return "", fmt.Errorf("the profile's credential: %w", err)
	}
	var addresses []string
	for _, m := range f.Managers {
		host, port, _ := net.SplitHostPort(m.GetHadoop())
		ips, err := net.DefaultResolver.LookupHost(ctx, host)
		if err != nil {
			return "", fmt.Errorf("manager %s: %w", m.GetName(), err)
		}
		for _, name := range append(ips, host) {
			if address := name + ":" + port; !slices.Contains(addresses, address) {
				addresses = append(addresses, address)
			}
		}
	}
	token.Service = new(strings.Join(addresses, ","))
	credentials := &hadoopipc.Credentials{Tokens: []*hadoopipc.Entry{{Alias: new("bobbin"), Token: token}}}
	return string(hadoopipc.EncodeCredentials(credentials)), nil
}

func (f Folder) script() string {
	var script strings.Builder
	script.WriteString("# " + mark + "\n")
	export := func(name, value string) {
		fmt.Fprintf(&script, "export %s='%s'\n", name, strings.ReplaceAll(value, "'", `'\''`))
	}
	export("HADOOP_CONF_DIR", f.Dir)
	export("YARN_CONF_DIR", f.Dir)
	export("SPARK_CONF_DIR", f.Dir)
	export("HADOOP_TOKEN_FILE_LOCATION", filepath.Join(f.Dir, tokenFile))
	// A driver for a cluster on loopback has no need to listen anywhere else.
	if host, _, _ := net.SplitHostPort(f.Managers[0].GetHadoop()); net.ParseIP(host).IsLoopback() {
		export("SPARK_LOCAL_IP", host)
	}
	return script.String()
}

func (f Folder) sparkDefaults() string {
	text := "# " + mark + `
spark.master yarn
spark.authenticate true
spark.network.crypto.enabled true
spark.network.crypto.authEngineVersion 2
spark.network.crypto.saslFallback false
`
	if f.SparkHome != "" {
		text += "spark.yarn.jars local:" + (&url.URL{Path: filepath.Join(f.SparkHome, "jars")}).EscapedPath() + "/*\n"
	}
	return text
}
