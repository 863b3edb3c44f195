package rpc

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// What a decoded value takes beside its content, generously.
const (
	messageBytes = 192
	itemBytes    = 32
	maxDepth     = 32 // Deeper than any message of ours.
)

// Weigh estimates the memory that an encoded message will take once it is decoded. That can be
// a hundred times its size, since an empty message in a list is two bytes long.
func Weigh(encoded []byte, kind protoreflect.MessageDescriptor) int {
	return len(encoded) + overhead(encoded, kind.Fields(), maxDepth)
}

func overhead(encoded []byte, fields protoreflect.FieldDescriptors, depth int) (bytes int) {
	if depth == 0 {
		return len(encoded) * messageBytes
	}
	for len(encoded) > 0 {
		number, form, length := protowire.ConsumeField(encoded)
		if length < 0 {
			break // So will the decoder.
		}
		whole, field := encoded[:length], fields.ByNumber(number)
		encoded = encoded[length:]
		switch {
		case field == nil:
		case form != protowire.BytesType || field.Kind() == protoreflect.StringKind || field.Kind() == protoreflect.BytesKind:
			bytes += itemBytes
		case field.Message() != nil:
			_, _, tag := protowire.ConsumeTag(whole)
			inner, _ := protowire.ConsumeBytes(whole[tag:])
			bytes += messageBytes + overhead(inner, field.Message().Fields(), depth-1)
		default: // Packed numbers.
			bytes += 8 * length
		}
	}
	return bytes
}
