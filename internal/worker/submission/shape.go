package submission

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"triagebox/internal/text"
)

const (
	// maxWriteSize limits the JSON of one write.
	maxWriteSize = 256 << 10
	maxProblems  = 50

	sentBackStart  = "not accepted;"
	sentBackPrefix = sentBackStart + " mend this and send it again:"
	unknownField   = "unknown field"
)

// problems lists what is wrong with a write, in words that let the agent mend it.
type problems []string

func (p *problems) add(field, format string, args ...any) {
	*p = append(*p, field+": "+text.Clip(fmt.Sprintf(format, args...), 600))
}

func (p *problems) err() error {
	if len(*p) == 0 {
		return nil
	}
	shown := (*p)[:min(len(*p), maxProblems)]
	list := "\n- " + strings.Join(shown, "\n- ")
	if more := len(*p) - len(shown); more > 0 {
		list += fmt.Sprintf("\n- and %d more", more)
	}
	return errors.New(sentBackPrefix + list)
}

// unknown says whether the write had a field that no schema has.
func (p *problems) unknown() bool {
	return slices.ContainsFunc(*p, func(problem string) bool { return strings.Contains(problem, unknownField) })
}

// decode reads strict JSON and holds it to the limits in the type's tags. With a misshapen value it
// still returns what it could read, so that one refusal can name every problem.
func decode[T any](raw []byte) (*T, problems) {
	var p problems
	if len(raw) > maxWriteSize {
		p.add("arguments", "are %d bytes, and the limit is %d", len(raw), maxWriteSize)
		return nil, p
	}
	v := new(T)
	err := json.Unmarshal(raw, v, json.RejectUnknownMembers(true))
	if errors.Is(err, json.ErrUnknownName) {
		p.addJSON(err)
		v = new(T)
		err = json.Unmarshal(raw, v)
	}
	if err != nil {
		p.addJSON(err)
		return nil, p
	}
	p.checkStruct("", reflect.ValueOf(v).Elem())
	return v, p
}

func (p *problems) addJSON(err error) {
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok || semantic.JSONPointer == "" || semantic.GoType == nil {
		p.add("arguments", "must be one JSON object with no repeated key: %v", err)
		return
	}
	field := fmt.Sprintf("%.200q", strings.TrimPrefix(string(semantic.JSONPointer), "/"))
	if errors.Is(err, json.ErrUnknownName) {
		p.add(field, unknownField+"; use only the fields in the tool's schema")
		return
	}
	p.add(field, "must be a JSON %s", jsonType(semantic.GoType))
}

func jsonType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Pointer:
		return jsonType(t.Elem())
	case reflect.Struct:
		return "object"
	case reflect.Slice:
		return "array"
	case reflect.Int, reflect.Int64:
		return "integer"
	case reflect.Float64:
		return "number"
	case reflect.Bool:
		return "boolean"
	default:
		return "string"
	}
}

// rule is what a field's tags ask of its value.
type rule struct {
	name      string
	required  bool
	max, each int
	enum      []string
}

func ruleOf(f reflect.StructField) rule {
	name, option, _ := strings.Cut(f.Tag.Get("json"), ",")
	r := rule{name: name, required: option == "", enum: strings.Fields(f.Tag.Get("enum"))}
	r.max, _ = strconv.Atoi(f.Tag.Get("max"))
	r.each, _ = strconv.Atoi(f.Tag.Get("each"))
	return r
}

func (p *problems) checkStruct(prefix string, v reflect.Value) (usable bool) {
	usable = true
	for i := range v.NumField() {
		r := ruleOf(v.Type().Field(i))
		usable = p.checkValue(prefix+r.name, v.Field(i), r) && usable
	}
	return usable
}

// checkValue notes what is wrong with v, and cuts that part off or takes it out, so that one odd item
// spoils only itself. It returns false if a required value is lost.
func (p *problems) checkValue(field string, v reflect.Value, r rule) (usable bool) {
	usable = true
	switch v.Kind() {
	case reflect.Pointer:
		usable = v.IsNil() || p.checkStruct(field+".", v.Elem())
	case reflect.Struct:
		usable = p.checkStruct(field+".", v)
	case reflect.Slice:
		p.checkList(field, v, r)
	case reflect.Int:
		if usable = v.Int() > 0 || v.Int() == 0 && !r.required; !usable {
			p.add(field, "must be 1 or more")
		}
	case reflect.String:
		usable = p.checkString(field, v, r)
	default:
	}
	if !usable {
		v.SetZero()
	}
	return usable || !r.required
}

func (p *problems) checkList(field string, v reflect.Value, r rule) {
	if v.Len() > r.max {
		p.add(field, "has %d items, and the limit is %d", v.Len(), r.max)
	}
	kept := 0
	for i := range min(v.Len(), r.max) {
		if p.checkValue(fmt.Sprintf("%s[%d]", field, i), v.Index(i), rule{required: true, max: r.each}) {
			v.Index(kept).Set(v.Index(i))
			kept++
		}
	}
	v.SetLen(kept)
}

func (p *problems) checkString(field string, v reflect.Value, r rule) (usable bool) {
	switch s, n := v.String(), utf8.RuneCountInString(v.String()); {
	case s == "" && !r.required:
	case len(r.enum) > 0:
		if !slices.Contains(r.enum, s) {
			p.add(field, "must be one of %s", strings.Join(r.enum, ", "))
			return false
		}
	case r.required && strings.TrimSpace(s) == "":
		p.add(field, "is missing or empty")
		return false
	case n > r.max:
		p.add(field, "has %d characters, and the limit is %d", n, r.max)
		v.SetString(string([]rune(s)[:r.max-1]) + "…")
	}
	return true
}

// SentBack tells the refusal of a write that only needs mending from that of one which tried what is not allowed.
func SentBack(reason string) bool {
	return strings.HasPrefix(reason, sentBackStart) && !strings.Contains(reason, unknownField)
}
