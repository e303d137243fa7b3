package ordinal

import (
	"encoding/json"
	"reflect"
	"strings"
)

// shape maps the fields of a JSON object, in lower case, to the shapes of their
// values. A value that is no object has a nil shape.
type shape map[string]shape

var (
	recordShape = shapeOf(reflect.TypeFor[Record]())
	memberShape = shapeOf(reflect.TypeFor[Member]())
)

func shapeOf(t reflect.Type) shape {
	if t.Kind() != reflect.Struct {
		return nil
	}
	fields := shape{}
	for i := range t.NumField() {
		if name, _, _ := strings.Cut(t.Field(i).Tag.Get("json"), ","); name != "" {
			fields[strings.ToLower(name)] = shapeOf(t.Field(i).Type)
		}
	}
	return fields
}

// lookup matches a name without regard to case, as encoding/json does.
func (s shape) lookup(name string) (inner shape, known bool) {
	for field, inner := range s {
		if strings.EqualFold(field, name) {
			return inner, true
		}
	}
	return nil, false
}

// unknownFields holds the parts of a JSON object that a later release added.
type unknownFields map[string]unknownField

// unknownField is a whole unknown value, or the unknown parts of a known object.
type unknownField struct {
	whole json.RawMessage
	parts unknownFields
}

func findUnknown(data []byte, known shape) unknownFields {
	var object map[string]json.RawMessage
	if json.Unmarshal(data, &object) != nil {
		return nil
	}
	found := unknownFields{}
	for name, value := range object {
		inner, isKnown := known.lookup(name)
		if !isKnown {
			found[name] = unknownField{whole: value}
		} else if inner != nil {
			if parts := findUnknown(value, inner); parts != nil {
				found[strings.ToLower(name)] = unknownField{parts: parts}
			}
		}
	}
	if len(found) == 0 {
		return nil
	}
	return found
}

// addTo returns the JSON object with the unknown fields put back.
func (u unknownFields) addTo(data json.RawMessage) (json.RawMessage, error) {
	if u == nil {
		return data, nil
	}
	var object map[string]json.RawMessage
	err := json.Unmarshal(data, &object)
	if err != nil {
		return nil, err
	}
	for name, field := range u {
		if field.parts == nil {
			object[name] = field.whole
		} else if known, present := object[name]; present {
			if object[name], err = field.parts.addTo(known); err != nil {
				return nil, err
			}
		}
	}
	return json.Marshal(object)
}
