package admin

import (
	"context"
	"crypto/x509"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

const longestJoinLifetime = 30 * 24 * time.Hour

// CreateJoinToken implements api.ClusterServer.
func (s *Service) CreateJoinToken(ctx context.Context, request *api.CreateJoinTokenRequest) (*api.JoinToken, error) {
	caller, err := requireKeyHolder(ctx)
	if err != nil {
		return nil, err
	}
	if role := auth.Role(request.GetRole()); role != auth.RoleManager && role != auth.RoleNode {
		return nil, status.Errorf(codes.InvalidArgument, "a manager or a node can join, not %.40q", role)
	}
	lifetime := request.GetLifetime().AsDuration()
	if lifetime <= 0 || lifetime > longestJoinLifetime {
		return nil, status.Errorf(codes.InvalidArgument, "a join token lasts more than 0s and at most %s, not %s", longestJoinLifetime, lifetime)
	}
	expires := time.Now().Add(lifetime)
	claims := &auth.Claims{Role: string(auth.RoleJoiner), Name: request.GetRole(), ExpiresUnix: expires.Unix(), AuthorityHash: s.Identity.AuthorityHash()}
	for _, member := range s.Replica.Members() {
		claims.Addresses = append(claims.Addresses, member.Address)
	}
	s.Log.Info("join token issued", "role", request.GetRole(), "lifetime", lifetime, "by", caller)
	return &api.JoinToken{Token: claims.Token(s.key()), Expires: timestamppb.New(expires)}, nil
}

// Join implements api.ClusterServer.
func (s *Service) Join(ctx context.Context, request *api.JoinRequest) (*api.JoinResponse, error) {
	joiner, err := auth.Require(ctx, auth.RoleJoiner)
	if err != nil {
		return nil, err
	}
	daemon := auth.Principal{Role: auth.Role(joiner.Name), Name: request.GetName()}
	if err := auth.CheckName(daemon.Name); err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	authority := s.Identity.Authority
	response := &api.JoinResponse{Authority: authority.Certificate}
	if daemon.Role == auth.RoleManager {
		// A manager with an empty disk has forgotten its votes, so it cannot be the old one.
		if _, taken := s.member(daemon.Name); taken {
			return nil, errNameTaken(daemon.Name)
		}
		response.AuthorityKey, response.Lineage = authority.Key, s.Lineage
	}
	response.Certificate, err = s.issue(daemon, request)
	return response, err
}

// RenewCertificate implements api.ClusterServer.
func (s *Service) RenewCertificate(ctx context.Context, request *api.JoinRequest) (*api.JoinResponse, error) {
	node, err := auth.Require(ctx, auth.RoleNode)
	if err != nil {
		return nil, err
	}
	certificate, err := s.issue(node, request)
	return &api.JoinResponse{Certificate: certificate}, err
}

func (s *Service) issue(daemon auth.Principal, request *api.JoinRequest) (certificate string, err error) {
	public, err := x509.ParsePKIXPublicKey(request.GetPublicKey())
	if err == nil {
		certificate, err = s.Identity.Authority.Issue(daemon, request.GetHost(), public, s.CertificateLifetime)
	}
	if err != nil {
		return "", status.Errorf(codes.InvalidArgument, "cannot make the certificate: %v", err)
	}
	s.Log.Info("certificate issued", "daemon", daemon, "host", request.GetHost())
	return certificate, nil
}
