package localrpc

import (
	"fmt"
	"slices"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// codec is the usual protobuf encoding, with its buffers taken from [buffers].
type codec struct{}

func (codec) Name() string { return "proto" }

func (codec) Marshal(value any) (mem.BufferSlice, error) {
	message, ok := value.(proto.Message)
	if !ok {
		return nil, fmt.Errorf("%T is not a message", value)
	}
	buffer := buffers.Get(proto.Size(message))
	encoded, err := proto.MarshalOptions{UseCachedSize: true}.MarshalAppend((*buffer)[:0], message)
	*buffer = encoded
	if err != nil {
		return nil, err
	}
	return mem.BufferSlice{mem.NewBuffer(buffer, &buffers)}, nil
}

func (codec) Unmarshal(data mem.BufferSlice, value any) error {
	switch value := value.(type) {
	case *aliasedMessage:
		value.buffer = slices.Grow(value.buffer[:0], data.Len())[:data.Len()]
		data.CopyTo(value.buffer)
		return unmarshalInPlace(value.buffer, value.message.ProtoReflect())
	case proto.Message:
		buffer := data.MaterializeToBuffer(&buffers)
		defer buffer.Free()
		return proto.Unmarshal(buffer.ReadOnlyData(), value)
	}
	return fmt.Errorf("%T is not a message", value)
}

// An aliasedMessage is a message whose bytes field may point into buffer, which is reused.
type aliasedMessage struct {
	message proto.Message
	buffer  []byte
}

// RecvInPlace returns a replacement for a stream's Recv that reuses one buffer, so that a long
// stream makes little garbage. If a message is one large bytes field and nothing else, such as
// a chunk of output, the next call overwrites those bytes, so the caller must not keep them.
// The stream must be on a connection made by this package.
func RecvInPlace[T any, Message interface {
	*T
	proto.Message
}](stream interface{ RecvMsg(any) error }) (receive func() (Message, error)) {
	var current aliasedMessage
	return func() (Message, error) {
		message := Message(new(T))
		current.message = message
		if err := stream.RecvMsg(&current); err != nil {
			return nil, err
		}
		return message, nil
	}
}

// minInPlace is the size below which a copy costs less than reflection.
const minInPlace = 1 << 10

// unmarshalInPlace fills an empty message as proto.Unmarshal would. If data is just one
// bytes field, which may be inside nested messages, the field points into data and is not copied.
func unmarshalInPlace(data []byte, message protoreflect.Message) error {
	const maxDepth = 4
	for range maxDepth {
		field, content := onlyField(data, message.Descriptor())
		if field != nil && field.Kind() == protoreflect.BytesKind {
			message.Set(field, protoreflect.ValueOfBytes(content))
			return nil
		}
		if field == nil || field.Kind() != protoreflect.MessageKind {
			break
		}
		data, message = content, message.Mutable(field).Message()
	}
	return proto.Unmarshal(data, message.Interface())
}

// onlyField returns the field and its content if data is a single large field that is not
// repeated. Otherwise it returns nil.
func onlyField(data []byte, message protoreflect.MessageDescriptor) (protoreflect.FieldDescriptor, []byte) {
	number, kind, tagSize := protowire.ConsumeTag(data)
	if len(data) < minInPlace || tagSize < 0 || kind != protowire.BytesType {
		return nil, nil
	}
	content, size := protowire.ConsumeBytes(data[tagSize:])
	field := message.Fields().ByNumber(number)
	if tagSize+size != len(data) || field == nil || field.Cardinality() == protoreflect.Repeated {
		return nil, nil
	}
	return field, content
}
