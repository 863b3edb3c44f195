package rpc

import "io"

// MeteredReader charges a hold for what is read, for doors that do not speak gRPC.
type MeteredReader struct {
	io.Reader
	// Hold may be nil, while nobody is to be charged.
	Hold *Hold
	// Cost is how many bytes of memory a byte that is read may come to take.
	Cost int

	charged int
}

func (r *MeteredReader) Read(into []byte) (int, error) {
	n, err := r.Reader.Read(into)
	if r.Hold != nil {
		if refusal := r.Hold.Grow(n * r.Cost); refusal != nil {
			return 0, refusal
		}
		r.charged += n * r.Cost
	}
	return n, err
}

// Charged returns what has been charged since it was last called.
func (r *MeteredReader) Charged() (bytes int) {
	bytes, r.charged = r.charged, 0
	return bytes
}
