package hadoopipc

import (
	"errors"
	"fmt"

	"github.com/bobbin-cluster/bobbin/internal/hadoopipc/ipcpb"
)

// Classes of exception on which Hadoop's clients act.
const (
	// Standby sends a client on to the next server.
	Standby = "org.apache.hadoop.ipc.StandbyException"
	// AccessControl and InvalidToken fail a call with no further try.
	AccessControl = "org.apache.hadoop.security.AccessControlException"
	InvalidToken  = "org.apache.hadoop.security.token.SecretManager$InvalidToken" //nolint:gosec // It is a class's name.

	noSuchMethod   = "org.apache.hadoop.ipc.RpcNoSuchMethodException"
	unsupported    = "java.lang.UnsupportedOperationException"
	noSuchProtocol = "org.apache.hadoop.ipc.RpcNoSuchProtocolException"
	wrongVersion   = "org.apache.hadoop.ipc.RPC$VersionMismatch"
	serverFault    = "org.apache.hadoop.ipc.RpcServerException"
)

// Exception is an error that a Java client throws again, as its Class.
type Exception struct { //nolint:errname // It is Java's word.
	Class, Text string
}

// Throw returns an Exception.
func Throw(class, format string, args ...any) error {
	return &Exception{class, fmt.Sprintf(format, args...)}
}

func (e *Exception) Error() string { return e.Text }

// ClassOf returns the class of an Exception, and "" for any other error.
func ClassOf(err error) string {
	if exception, ok := errors.AsType[*Exception](err); ok {
		return exception.Class
	}
	return ""
}

func replyHeader(call *ipcpb.CallHeader, status ipcpb.ReplyHeader_Status) *ipcpb.ReplyHeader {
	return &ipcpb.ReplyHeader{
		CallId: new(uint32(call.GetCallId())), Status: &status, Version: new(uint32(ipcVersion)), ClientId: call.GetClientId(), Retries: new(call.GetRetries()),
	}
}

func failureHeader(call *ipcpb.CallHeader, status ipcpb.ReplyHeader_Status, err error) *ipcpb.ReplyHeader {
	class, code := ClassOf(err), ipcpb.ReplyHeader_APPLICATION
	switch {
	case class == noSuchMethod || class == unsupported:
		code = ipcpb.ReplyHeader_NO_SUCH_METHOD
	case class == noSuchProtocol:
		code = ipcpb.ReplyHeader_NO_SUCH_PROTOCOL
	case class == wrongVersion:
		code = ipcpb.ReplyHeader_WRONG_VERSION
	case class == "":
		class, code = serverFault, ipcpb.ReplyHeader_BAD_REQUEST
	case status == ipcpb.ReplyHeader_FATAL:
		code = ipcpb.ReplyHeader_UNAUTHORIZED
	}
	header := replyHeader(call, status)
	header.ExceptionClass, header.ExceptionText, header.Code = &class, new(err.Error()), &code
	return header
}
