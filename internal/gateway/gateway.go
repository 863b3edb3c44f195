// Package gateway serves HTTP requests by calling the resource manager as their sender.
// It decides nothing about who may do what: the leader does, as for any other client.
package gateway

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gorilla/mux"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/rpc"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

const (
	// MaxBodyBytes bounds a request's body.
	MaxBodyBytes = 4 << 20
	// bodyCost is the memory that a byte of JSON may take once it is decoded.
	bodyCost = 15
	// writeTimeout is how long a client may take to read one piece of an answer.
	writeTimeout = 30 * time.Second
)

// Call is one request, with a client that holds its sender's credential.
type Call struct {
	*http.Request
	Token   string
	Cluster *client.Client
	// Writer is for a handler that answers by itself, and then returns nil.
	Writer http.ResponseWriter

	hold *rpc.Hold
}

// Var returns a variable of the route's path.
func (c *Call) Var(name string) string {
	value, _ := url.PathUnescape(mux.Vars(c.Request)[name]) // The server has checked the escapes.
	return value
}

// Query returns a parameter of the URL.
func (c *Call) Query(name string) string { return c.URL.Query().Get(name) }

// Reply answers with JSON.
func (c *Call) Reply(code int, body any) error {
	writeJSON(c.Writer, code, body)
	return nil
}

// Decode reads a JSON body.
func Decode[T any](c *Call) (body T, err error) {
	metered := &rpc.MeteredReader{Reader: http.MaxBytesReader(c.Writer, c.Body, MaxBodyBytes), Hold: c.hold, Cost: bodyCost}
	err = json.NewDecoder(metered).Decode(&body)
	if _, refused := status.FromError(err); refused {
		return body, err
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return body, status.Errorf(codes.OutOfRange, "the body is over the limit of %d bytes", MaxBodyBytes)
	} else if err != nil {
		return body, status.Errorf(codes.InvalidArgument, "the body is not the JSON that this call takes: %v", err)
	}
	return body, nil
}

// Stream returns a writer for an answer that is sent piece by piece, as it comes.
func (c *Call) Stream(contentType string) io.Writer {
	c.Writer.Header().Set("Content-Type", contentType)
	return flusher{c.Writer}
}

type flusher struct{ http.ResponseWriter }

func (f flusher) Write(data []byte) (int, error) {
	n, err := f.ResponseWriter.Write(data)
	if err == nil {
		err = http.NewResponseController(f.ResponseWriter).Flush()
	}
	return n, err
}

// Handler answers a call. An error that is a gRPC status picks the HTTP status.
type Handler func(*Call) error

// Credential returns the bearer token that a request stands for, or an error.
type Credential func(*http.Request) (string, error)

// FromHeader reads a bearer token, or the password of basic authentication for clients that know no other.
func FromHeader(r *http.Request) (string, error) {
	if _, password, ok := r.BasicAuth(); ok && password != "" {
		return password, nil
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") && token != "" {
		return strings.TrimSpace(token), nil
	}
	return "", errors.New(`this needs a credential: send the token of your profile as "Authorization: Bearer TOKEN", or run "bobbin ui" for a sign-in link`)
}

// Serve returns an HTTP handler that refuses a request without a credential.
func (p *Pool) Serve(credential Credential, handle Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		token, err := credential(r)
		if err != nil {
			Refuse(w, status.Error(codes.Unauthenticated, err.Error()))
			return
		}
		cluster, release, err := p.acquire(token)
		if err != nil {
			Refuse(w, err)
			return
		}
		defer release()
		claims, _ := auth.PeekToken(token) // The pool has checked it.
		// A request that is refused to make room fails at its next read.
		hold, err := p.budget.Open(claims.Principal().Account(), func(error) {})
		if err != nil {
			Refuse(w, err)
			return
		}
		defer hold.Release()
		answer := &patientWriter{ResponseWriter: w}
		defer answer.allow() // The server has yet to write the end of a stream, which may have long been quiet.
		if err := handle(&Call{r, token, cluster, answer, hold}); err != nil && !answer.began {
			Refuse(answer, err)
		} else if err != nil {
			panic(http.ErrAbortHandler) // An answer that was cut short must not pass for a whole one.
		}
	})
}

// patientWriter gives up on a client that has stopped reading.
type patientWriter struct {
	http.ResponseWriter
	began bool
}

func (w *patientWriter) Write(data []byte) (int, error) {
	w.began = true
	w.allow()
	return w.ResponseWriter.Write(data)
}

// allow sets the time for what is written next.
func (w *patientWriter) allow() {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTimeout)) // A test's recorder has none.
}

func (w *patientWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func writeJSON(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // It fails only for a client that has gone.
}

type refusal struct {
	code  int
	class string
}

const webapp = "org.apache.hadoop.yarn.webapp."

// refusals holds the HTTP status, and the exception that YARN's clients expect with it.
var refusals = map[codes.Code]refusal{
	codes.InvalidArgument:    {http.StatusBadRequest, webapp + "BadRequestException"},
	codes.FailedPrecondition: {http.StatusBadRequest, webapp + "BadRequestException"},
	codes.AlreadyExists:      {http.StatusConflict, webapp + "ConflictException"},
	codes.OutOfRange:         {http.StatusRequestEntityTooLarge, webapp + "BadRequestException"},
	codes.NotFound:           {http.StatusNotFound, webapp + "NotFoundException"},
	codes.Unauthenticated:    {http.StatusUnauthorized, "org.apache.hadoop.security.authorize.AuthorizationException"},
	codes.PermissionDenied:   {http.StatusForbidden, webapp + "ForbiddenException"},
	codes.ResourceExhausted:  {http.StatusTooManyRequests, webapp + "WebAppException"},
	codes.Unavailable:        {http.StatusServiceUnavailable, webapp + "WebAppException"},
}

// Refuse answers with an error, in YARN's form.
func Refuse(w http.ResponseWriter, err error) {
	code, message := status.Code(err), err.Error()
	if errors.Is(err, client.ErrUnavailable) {
		code = codes.Unavailable
	}
	if s, ok := status.FromError(err); ok {
		message = s.Message()
	}
	answer, known := refusals[code]
	if !known {
		answer = refusal{http.StatusInternalServerError, webapp + "WebAppException"}
	}
	if answer.code == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	writeJSON(w, answer.code, map[string]map[string]string{"RemoteException": {
		"exception": answer.class[strings.LastIndexByte(answer.class, '.')+1:], "javaClassName": answer.class, "message": message,
	}})
}
