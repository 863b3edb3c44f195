package hadoop

import (
	"fmt"
	"maps"
	"net"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/hadoopipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoopipc/yarnpb"
	"github.com/bobbin-cluster/bobbin/internal/storage"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// What a launch adds to its container's folder.
const (
	scriptFile = ".hadoop/launch.sh"
	tokensFile = ".hadoop/container_tokens" //nolint:gosec // It is only the name.
	confDir    = ".hadoop/conf"
	logDir     = ".hadoop/logs"
	localDir   = ".hadoop/local"
)

// confVariable names the folder in which a master that brings no settings of its own finds the managers.
const confVariable = "HADOOP_CONF_DIR"

// Launcher keeps YARN's contract with a container on one node.
type Launcher struct {
	// fixed is what every container is told of the node, and missing what the node's environment lacks.
	fixed, missing map[string]string
	hasConf        bool
}

// NewLauncher takes the node's addresses, and the variables that it gives to every container.
func NewLauncher(info *api.NodeInfo, env map[string]string) *Launcher {
	_, port, _ := net.SplitHostPort(info.GetHadoopAddress())
	_, httpPort, _ := net.SplitHostPort(info.GetHttpAddress())
	l := &Launcher{
		fixed:   map[string]string{"NM_HOST": info.GetHost(), "NM_PORT": port, "NM_HTTP_PORT": httpPort},
		missing: map[string]string{},
		hasConf: env[confVariable] != "",
	}
	if java, err := exec.LookPath("java"); err == nil && env["JAVA_HOME"] == "" {
		if java, err = filepath.EvalSymlinks(java); err == nil {
			l.missing["JAVA_HOME"] = filepath.Dir(filepath.Dir(java))
		}
	}
	return l
}

// Translate turns a spec from yarnpb.Launch into one that the node can run, and returns any other as it is.
func (l *Launcher) Translate(claims *api.TokenClaims, spec *api.LaunchSpec) (*api.LaunchSpec, error) {
	data, wrapped := spec.GetServiceData()[yarnpb.Service]
	if !wrapped {
		return spec, nil
	}
	launch := new(yarnpb.Launch)
	if err := proto.Unmarshal(data, launch); err != nil {
		return nil, fmt.Errorf("the Hadoop launch: %w", err)
	}
	context := launch.GetContext()
	if err := context.Check(); err != nil {
		return nil, err
	}
	credentials, err := containerCredentials(context, spec.GetEnv()[client.EnvToken])
	if err != nil {
		return nil, err
	}
	plain := &api.LaunchSpec{Argv: []string{"bash", scriptFile}, Env: l.environment(claims, spec)}
	own := map[string]string{}
	for _, variable := range context.GetEnvironment() {
		if name := variable.GetKey(); slices.Contains(storage.Variables, name) && !strings.ContainsAny(variable.GetValue(), "${<") {
			plain.Env[name] = variable.GetValue() // The node fetches the container's files with these.
		} else if plain.Env[name] == "" {
			own[name] = expand(variable.GetValue())
		}
	}
	maps.Copy(plain.Env, l.missing)
	for _, named := range context.GetResources() {
		plain.Files = append(plain.Files, localFile(named.GetName(), named.GetResource()))
	}
	inline := func(name string, content []byte) {
		plain.Files = append(plain.Files, &api.LocalFile{Name: name, Content: content})
	}
	inline(tokensFile, credentials)
	if !l.hasConf && plain.Env[confVariable]+own[confVariable] == "" && len(launch.GetConfiguration()) > 0 {
		own[confVariable] = "$PWD/" + confDir
		for _, file := range launch.GetConfiguration() {
			inline(path.Join(confDir, file.GetKey()), []byte(file.GetValue()))
		}
	}
	inline(scriptFile, script(own, strings.Join(context.GetCommand(), " ")))
	return plain, nil
}

func inFolder(name string) string { return api.ContainerDirPlaceholder + "/" + name }

// environment holds the variables that an application cannot override.
func (l *Launcher) environment(claims *api.TokenClaims, spec *api.LaunchSpec) map[string]string {
	env := map[string]string{
		"CONTAINER_ID": claims.GetContainerId(), "USER": claims.GetUser(), "LOGNAME": claims.GetUser(), "PWD": api.ContainerDirPlaceholder,
		"LOCAL_DIRS": inFolder(localDir), "LOCAL_USER_DIRS": inFolder(localDir), "LOG_DIRS": inFolder(logDir),
		"HADOOP_TOKEN_FILE_LOCATION": inFolder(tokensFile),
	}
	maps.Copy(env, l.fixed)
	if claims.GetRole() == api.ContainerRole_CONTAINER_ROLE_MASTER {
		env["APPLICATION_WEB_PROXY_BASE"] = "/proxy/" + claims.GetApplicationId()
		env[yarnpb.SubmitTimeVariable] = spec.GetEnv()[yarnpb.SubmitTimeVariable]
	}
	return env
}

// containerCredentials adds a master's own token to those that its submitter sent.
func containerCredentials(context *yarnpb.LaunchContext, masterBearer string) ([]byte, error) {
	credentials, err := hadoopipc.ParseCredentials(context.GetCredentials())
	if err != nil {
		return nil, err
	}
	if masterBearer != "" {
		token, err := hadoopipc.DeriveFromBearer(yarnpb.MasterTokenKind, masterBearer)
		if err != nil {
			return nil, err
		}
		// An application that is submitted from a container inherits that one's token, and a client would pick it.
		credentials.Tokens = slices.DeleteFunc(credentials.Tokens, func(entry *hadoopipc.Entry) bool { return entry.GetToken().GetKind() == token.GetKind() })
		credentials.Tokens = append(credentials.Tokens, &hadoopipc.Entry{Alias: token.Kind, Token: token})
	}
	return hadoopipc.EncodeCredentials(credentials), nil
}

// archiveSuffixes are those of the archives that YARN unpacks. It copies any other.
var archiveSuffixes = []string{".jar", ".zip", ".tar", ".tgz", ".tar.gz"}

func localFile(name string, resource *yarnpb.LocalResource) *api.LocalFile {
	url := resource.GetUrl()
	file := &api.LocalFile{Name: path.Clean(name), Url: url.GetPath(), ModifiedMs: max(resource.GetModified(), 0), Executable: true}
	if scheme := url.GetScheme(); scheme != "" && scheme != "file" {
		authority := url.GetHost()
		if url.GetPort() > 0 {
			authority += ":" + strconv.Itoa(int(url.GetPort()))
		}
		file.Url = scheme + "://" + authority + url.GetPath()
	}
	file.Archive = resource.GetType() != yarnpb.LocalResource_FILE &&
		slices.ContainsFunc(archiveSuffixes, func(suffix string) bool { return strings.HasSuffix(strings.ToLower(url.GetPath()), suffix) })
	return file
}

var expand = strings.NewReplacer("<LOG_DIR>", "${LOG_DIRS}", "<CPS>", ":", "{{", "$", "}}", "").Replace

var (
	reference = regexp.MustCompile(`\$\{?([A-Za-z_]\w*)`)
	logName   = regexp.MustCompile(`<LOG_DIR>/(\w[\w.-]*)(?:[\s"';]|$)`)
	toLogs    = regexp.MustCompile(`\s1?>\s*(<LOG_DIR>/[\w.-]+)\s+2>\s*(<LOG_DIR>/[\w.-]+)\s*$`)
)

// script escapes nothing, as YARN does not: the shell expands the command once within these
// quotes and again to run it, and frameworks quote their arguments for exactly that.
func script(env map[string]string, command string) []byte {
	text := fmt.Appendf(nil, "set -e\nmkdir -p tmp %s %s\nln -s /dev/stdout /dev/stderr %s\n", localDir, logDir, logDir)
	var followed []string
	for _, match := range logName.FindAllStringSubmatch(command, maxFollowedLogs) {
		if name := match[1]; name != "stdout" && name != "stderr" && !slices.Contains(followed, name) {
			followed, text = append(followed, name), append(text, follow(name)...)
		}
	}
	var export func(name string)
	export = func(name string) {
		value, waiting := env[name]
		if !waiting {
			return
		}
		delete(env, name)
		for _, match := range reference.FindAllStringSubmatch(value, -1) {
			export(match[1])
		}
		text = fmt.Appendf(text, "export %s=\"%s\"\n", name, value)
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		export(name)
	}
	// With no redirection left in a command, bash makes way for the program, which signals then reach.
	if match := toLogs.FindStringSubmatch(command); match != nil {
		command, text = strings.TrimSuffix(command, match[0]), fmt.Appendf(text, "exec >\"%s\" 2>\"%s\"\n", expand(match[1]), expand(match[2]))
	}
	return fmt.Appendf(text, "exec bash -c \"%s\"\n", expand(command))
}

const (
	maxFollowedLogs = 16
	followInterval  = 200 * time.Millisecond
)

// follow copies a log file to the container's output until the program has ended. It stays
// a real file, which a framework may rotate or show on its own pages.
func follow(name string) string {
	stream := 2
	if strings.HasSuffix(name, "out") {
		stream = 1
	}
	return fmt.Sprintf(": >%[1]s\n(trap '' TERM; exec tail -F -n +1 -s %[2]g --pid=$$ %[1]s >&%[3]d 2>/dev/null) &\n", path.Join(logDir, name), followInterval.Seconds(), stream)
}
