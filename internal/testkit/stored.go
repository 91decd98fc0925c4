package testkit

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// FillEveryField gives each exported field under a pointer a value that is not zero,
// and that differs from its neighbours'. Slices and maps get one element.
func FillEveryField(pointer any) {
	next := 0
	fill(reflect.ValueOf(pointer).Elem(), &next)
}

func fill(v reflect.Value, next *int) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), next)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				fill(value, next)
			}
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), next)
	case reflect.Array:
		for i := range v.Len() {
			fill(v.Index(i), next)
		}
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key, next)
		fill(value, next)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case reflect.Bool:
		v.SetBool(true)
	case reflect.String, reflect.Interface:
		*next++
		v.Set(reflect.ValueOf(fmt.Sprint("text ", *next)).Convert(v.Type()))
	default:
		*next++
		v.Set(reflect.ValueOf(1 + *next%250).Convert(v.Type()))
	}
}

// EachField sets one number, text or flag under a pointer to zero at a time, and calls
// visit meanwhile with a path such as "Files.Path". It passes over those that are zero already.
func EachField(pointer any, visit func(path string)) {
	zeroInTurn(reflect.ValueOf(pointer).Elem(), "", visit)
}

func zeroInTurn(v reflect.Value, path string, visit func(string)) {
	switch kind := v.Kind(); {
	case v.IsZero():
	case kind == reflect.Pointer:
		zeroInTurn(v.Elem(), path, visit)
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				zeroInTurn(value, strings.TrimPrefix(path+"."+field.Name, "."), visit)
			}
		}
	case kind == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
		for i := range v.Len() {
			zeroInTurn(v.Index(i), path, visit)
		}
	case kind == reflect.Map:
		for _, key := range v.MapKeys() {
			// A map's values cannot be changed in place.
			value := reflect.New(v.Type().Elem()).Elem()
			value.Set(v.MapIndex(key))
			zeroInTurn(value, path, func(path string) {
				v.SetMapIndex(key, value)
				visit(path)
			})
			v.SetMapIndex(key, value)
		}
	default:
		held := reflect.ValueOf(v.Interface())
		v.SetZero()
		visit(path)
		v.Set(held)
	}
}

// StoredFields lists the name, number and type of each field of some stored types, and of
// the types from their package that they hold. It is meant for RequireGolden.
func StoredFields(values ...any) string {
	var lines []string
	var list func(t reflect.Type, home string)
	list = func(t reflect.Type, home string) {
		for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map}, t.Kind()) {
			t = t.Elem()
		}
		if t.Kind() != reflect.Struct || t.PkgPath() != home {
			return
		}
		for field := range t.Fields() {
			number, _, _ := strings.Cut(field.Tag.Get("cbor"), ",")
			lines = append(lines, fmt.Sprintf("%s %2s %s %s\n", t.Name(), number, field.Name, field.Type))
			list(field.Type, home)
		}
	}
	for _, value := range values {
		list(reflect.TypeOf(value), reflect.TypeOf(value).PkgPath())
	}
	slices.Sort(lines)
	return strings.Join(slices.Compact(lines), "")
}
