package service

import (
	"google.golang.org/grpc"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// Register opens the native gRPC door. The server must put the caller in each call's context.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	door := &grpcDoor{Service: s}
	api.RegisterApplicationsServer(server, door)
	api.RegisterMastersServer(server, door)
	api.RegisterNodeTrackerServer(server, door)
	api.RegisterNodesServer(server, door)
	api.RegisterQueuesServer(server, door)
}

// grpcDoor needs no code for unary calls, whose methods fit as they are. The "unsafe"
// interfaces make a call that is not implemented an error at compile time.
type grpcDoor struct {
	*Service
	api.UnsafeApplicationsServer
	api.UnsafeMastersServer
	api.UnsafeNodeTrackerServer
	api.UnsafeNodesServer
	api.UnsafeQueuesServer
}

func (d *grpcDoor) WatchApplication(request *api.ApplicationRequest, stream api.Applications_WatchApplicationServer) error {
	return d.Watch(stream.Context(), request.GetApplicationId(), stream.Send)
}

func (d *grpcDoor) Allocate(stream api.Masters_AllocateServer) error {
	return d.Service.Allocate(stream)
}

func (d *grpcDoor) Track(stream api.NodeTracker_TrackServer) error { return d.Service.Track(stream) }
