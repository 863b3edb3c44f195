package e2e_test

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/hadoopipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoopipc/yarnpb"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

// yarnPeer calls one of YARN's protocols as Hadoop's client does, failing over between addresses.
// The tests in internal/compat use the real client, which needs a JVM.
type yarnPeer struct {
	t         *testing.T
	protocol  string
	token     *hadoopipc.Token
	addresses []string
}

// newYarnUser reads what bobbin hadoop-config writes.
func newYarnUser(t *testing.T, shell *testcluster.Shell) *yarnPeer {
	dir := t.TempDir()
	shell.MustRun("hadoop-config", dir)
	data, err := os.ReadFile(filepath.Join(dir, "private/user.token"))
	credentials, errParse := hadoopipc.ParseCredentials(data)
	if err = errors.Join(err, errParse); err != nil {
		t.Fatal(err)
	}
	token := credentials.GetTokens()[0].GetToken()
	return &yarnPeer{t, yarnpb.ClientProtocol, token, strings.Split(token.GetService(), ",")}
}

func (p *yarnPeer) try(method string, request, reply proto.Message) (err error) {
	p.t.Helper()
	testcluster.Eventually(p.t, "an answer to "+method, func() bool {
		for _, address := range p.addresses {
			err = p.callAt(address, method, request, reply)
			if class := hadoopipc.ClassOf(err); err == nil || class != "" && class != hadoopipc.Standby {
				return true
			}
		}
		return false
	})
	return err
}

func (p *yarnPeer) callAt(address, method string, request, reply proto.Message) error {
	socket, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	connection, err := hadoopipc.NewClient(socket, p.token, true)
	if err != nil {
		return err
	}
	defer connection.Close()
	return connection.Call(p.protocol, method, request, reply)
}

func (p *yarnPeer) call(method string, request, reply proto.Message) {
	p.t.Helper()
	if err := p.try(method, request, reply); err != nil {
		p.t.Fatalf("%s: %s: %v", method, hadoopipc.ClassOf(err), err)
	}
}

func (p *yarnPeer) wantThrown(class, method string, request proto.Message) {
	p.t.Helper()
	if err := p.try(method, request, new(yarnpb.Empty)); !strings.HasSuffix(hadoopipc.ClassOf(err), class) {
		p.t.Errorf("%s: want %s, got %s: %v", method, class, hadoopipc.ClassOf(err), err)
	}
}

func (p *yarnPeer) submit(submission *yarnpb.Submission) *yarnpb.ApplicationID {
	reserved := new(yarnpb.NewApplicationReply)
	p.call("getNewApplication", &yarnpb.Empty{}, reserved)
	submission.Application, submission.MasterSize = reserved.GetApplication(), smallContainer
	p.call("submitApplication", &yarnpb.SubmitRequest{Submission: submission}, new(yarnpb.Empty))
	return reserved.GetApplication()
}

func (p *yarnPeer) report(id *yarnpb.ApplicationID) *yarnpb.ApplicationReport {
	reply := new(yarnpb.ApplicationReply)
	p.call("getApplicationReport", &yarnpb.ApplicationRequest{Application: id}, reply)
	return reply.GetReport()
}

var smallContainer = &yarnpb.Resource{MemoryMib: new(int64(128)), Cores: new(int32(1))}

// yarnMaster is an unmanaged master, with all that it has been told.
type yarnMaster struct {
	*yarnPeer
	id      *yarnpb.ApplicationID
	replyID int32
	told    *yarnpb.AllocateReply
}

func (p *yarnPeer) newMaster(queue string) *yarnMaster {
	id := p.submit(&yarnpb.Submission{Unmanaged: new(true), Queue: &queue})
	m := &yarnMaster{yarnPeer: &yarnPeer{p.t, yarnpb.MasterProtocol, p.report(id).GetMasterToken(), p.addresses}, id: id, told: new(yarnpb.AllocateReply)}
	m.register()
	return m
}

func (m *yarnMaster) register() {
	m.call("registerApplicationMaster", &yarnpb.RegisterRequest{}, new(yarnpb.RegisterReply))
	m.replyID = 0
}

func askFor(count int32) *yarnpb.AllocateRequest {
	return &yarnpb.AllocateRequest{Asks: []*yarnpb.ResourceRequest{{Priority: yarnpb.NewPriority(1), Place: new("*"), Size: smallContainer, Count: &count}}}
}

// peek makes a call whose reply the master then acts as if it had lost.
func (m *yarnMaster) peek(request *yarnpb.AllocateRequest) *yarnpb.AllocateReply {
	m.t.Helper()
	reply := new(yarnpb.AllocateReply)
	request.ReplyId = new(m.replyID)
	m.call("allocate", request, reply)
	return reply
}

func (m *yarnMaster) hear(reply *yarnpb.AllocateReply) {
	m.replyID = reply.GetReplyId()
	proto.Merge(m.told, reply)
}

// until makes a request, and then heartbeats.
func (m *yarnMaster) until(request *yarnpb.AllocateRequest, what string, condition func() bool) {
	m.t.Helper()
	testcluster.Eventually(m.t, what, func() bool {
		m.hear(m.peek(request))
		request = new(yarnpb.AllocateRequest)
		return condition()
	})
}

func (m *yarnMaster) obtain(count int32) []*yarnpb.Container {
	m.t.Helper()
	had := len(m.told.Granted)
	m.until(askFor(count), "grants", func() bool { return len(m.told.Granted) >= had+int(count) })
	return m.told.Granted[had:]
}

func (m *yarnMaster) node(container *yarnpb.Container) (node *yarnPeer) {
	for _, token := range m.told.GetNodeTokens() {
		if address := container.GetNode().Address(); token.GetNode().Address() == address {
			node = &yarnPeer{m.t, yarnpb.ContainerProtocol, token.GetToken(), []string{address}}
		}
	}
	return node
}

func startRequest(container *yarnpb.Container, command string) *yarnpb.StartRequest {
	return &yarnpb.StartRequest{Starts: []*yarnpb.StartRequest_Start{{Token: container.GetToken(), Context: &yarnpb.LaunchContext{Command: []string{command}}}}}
}

func (m *yarnMaster) start(container *yarnpb.Container, command string) {
	m.t.Helper()
	reply := new(yarnpb.StartReply)
	if m.node(container).call("startContainers", startRequest(container, command), reply); len(reply.GetStarted()) != 1 {
		m.t.Fatal(reply)
	}
}

// exits lists the statuses that the master has been told for a container. There should be one at most.
func (m *yarnMaster) exits(container *yarnpb.Container) (statuses []int32) {
	for _, status := range m.told.GetCompleted() {
		if proto.Equal(status.GetId(), container.GetId()) {
			statuses = append(statuses, status.GetExitStatus())
		}
	}
	return statuses
}
