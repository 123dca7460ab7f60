package value

type (
	Kind   string
	Mapper any
	Value  struct{ methods }
)

type methods interface {
	Kind() Kind
	String() string
	WithMarks(uint16) Value
	HasMarks(uint16) bool
}

const NullKind, StringKind, NumberKind, BoolKind, ArrayKind, ObjectKind Kind = "null", "string", "number", "bool", "array", "object"

var ErrAttributeNotFound, ErrInvalidKey error

func Null() Value         { return Value{} }
func String(string) Value { return Value{} }
func Object(Mapper) Value { return Value{} }
