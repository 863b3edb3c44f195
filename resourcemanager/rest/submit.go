package rest

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/gateway"
	"github.com/bobbin-cluster/bobbin/internal/hadoopipc/yarnpb"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/hadoop"
)

func reserve(c *gateway.Call) error {
	reserved, err := api.NewApplicationsClient(c.Cluster.Leader()).ReserveApplication(c.Context(), &api.ReserveApplicationRequest{})
	if err != nil {
		return err
	}
	nodes, err := c.Cluster.Nodes(c.Context())
	if err != nil {
		return err
	}
	var largest resource
	for _, n := range nodes {
		size := newResource(n.Info.GetCapacity())
		largest = resource{max(largest.Memory, size.Memory), max(largest.Cores, size.Cores)}
	}
	return c.Reply(http.StatusOK, struct {
		ID      string   `json:"application-id"`
		Largest resource `json:"maximum-resource-capability"`
	}{reserved.ApplicationId, largest})
}

// list is an array, or its one item alone: YARN reads both.
type list[T any] []T

func (l *list[T]) UnmarshalJSON(text []byte) error {
	if text[0] != '[' {
		text = append(append([]byte{'['}, text...), ']')
	}
	return json.Unmarshal(text, (*[]T)(l))
}

// loose is a number or a flag, quoted or not, as YARN reads it.
type loose[T int32 | int64 | bool] struct{ value T }

func (l *loose[T]) UnmarshalJSON(text []byte) error {
	if unquoted, err := strconv.Unquote(string(text)); err == nil {
		text = []byte(unquoted)
	}
	return json.Unmarshal(text, &l.value)
}

type entries[V any] struct {
	Entry list[struct {
		Key   string
		Value V
	}]
}

type localResource struct {
	Resource, Type string
	Timestamp      loose[int64]
}

type submission struct {
	ID          string       `json:"application-id"`
	Name        *string      `json:"application-name"`
	Type        *string      `json:"application-type"`
	Queue       string       `json:"queue"`
	Priority    loose[int32] `json:"priority"`
	Unmanaged   loose[bool]  `json:"unmanaged-AM"`
	MaxAttempts loose[int32] `json:"max-app-attempts"`
	Label       string       `json:"app-node-label-expression"`
	Tags        struct {
		Tag list[string]
	} `json:"application-tags"`
	Size struct {
		Memory loose[int64]
		VCores loose[int32]
	} `json:"resource"`
	Master struct {
		Resources   entries[localResource] `json:"local-resources"`
		Environment entries[string]
		Commands    struct{ Command list[string] }
		Credentials struct{ Tokens, Secrets entries[string] }
	} `json:"am-container-spec"`
}

func (s *submission) translate() (*yarnpb.Submission, error) {
	master := &yarnpb.LaunchContext{Command: s.Master.Commands.Command}
	if len(s.Master.Credentials.Tokens.Entry)+len(s.Master.Credentials.Secrets.Entry) > 0 {
		return nil, status.Error(codes.InvalidArgument, "credentials cannot be passed by REST: submit through Hadoop IPC, or use the environment")
	}
	for _, variable := range s.Master.Environment.Entry {
		master.Environment = append(master.Environment, &yarnpb.Pair{Key: &variable.Key, Value: &variable.Value})
	}
	for _, named := range s.Master.Resources.Entry {
		at, err := url.Parse(named.Value.Resource)
		kind, known := yarnpb.LocalResource_Type_value[named.Value.Type]
		if err != nil || !known {
			return nil, status.Errorf(codes.InvalidArgument, "the local resource %q needs a URL, and a type of FILE, ARCHIVE or PATTERN", named.Key)
		}
		port, err := strconv.ParseInt(at.Port(), 10, 32)
		if err != nil {
			port = -1
		}
		master.Resources = append(master.Resources, &yarnpb.LaunchContext_NamedResource{Name: &named.Key, Resource: &yarnpb.LocalResource{
			Url:      &yarnpb.LocalResource_URL{Scheme: &at.Scheme, Host: new(at.Hostname()), Port: new(int32(port)), Path: &at.Path},
			Modified: &named.Value.Timestamp.value, Type: new(yarnpb.LocalResource_Type(kind)),
		}})
	}
	return &yarnpb.Submission{
		Name: s.Name, Type: s.Type, Queue: &s.Queue, Priority: yarnpb.NewPriority(s.Priority.value), Unmanaged: &s.Unmanaged.value,
		MaxAttempts: &s.MaxAttempts.value, Label: &s.Label, Tags: s.Tags.Tag, Master: master,
		MasterSize: &yarnpb.Resource{MemoryMib: &s.Size.Memory.value, Cores: &s.Size.VCores.value},
	}, nil
}

func submit(c *gateway.Call) error {
	body, err := gateway.Decode[submission](c)
	if err != nil {
		return err
	}
	if _, err := api.ParseApplicationID(body.ID); err != nil {
		return status.Errorf(codes.InvalidArgument, "application-id must come from POST %s/apps/new-application: %v", Root, err)
	}
	translated, err := body.translate()
	if err != nil {
		return err
	}
	members, err := c.Cluster.Managers(c.Context())
	if err != nil {
		return err
	}
	spec, err := hadoop.Spec(translated, members)
	if err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	if _, err := api.NewApplicationsClient(c.Cluster.Leader()).Submit(c.Context(), &api.SubmitRequest{ApplicationId: body.ID, Spec: spec}); err != nil {
		return err
	}
	c.Writer.Header().Set("Location", origin(c.Request)+Root+"/apps/"+body.ID)
	c.Writer.WriteHeader(http.StatusAccepted)
	return nil
}
