package sinktest

import "fmt"

// AvroRow is for Target.Read. It gives those columns of a record that goavro has decoded.
func AvroRow(record any, columns []string) []string {
	fields, _ := record.(map[string]any)
	row := make([]string, len(columns))
	for i, column := range columns {
		row[i] = Null
		union, _ := fields[column].(map[string]any) // nil for NULL, and otherwise one branch
		for _, value := range union {
			row[i] = fmt.Sprint(value)
		}
	}
	return row
}
