package integration_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A source declares its traits, so the processor has no need to know an engine. A comment may name one as an example.
func TestTheProcessorNamesNoEngine(t *testing.T) {
	const engines = `(?i)vllm|mindie|sglang`
	forEachSourceFile(t, "processor", func(name string, source []byte) {
		file, err := parser.ParseFile(token.NewFileSet(), name, source, 0)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.Ident:
				assert.NotRegexp(t, engines, node.Name, name)
			case *ast.BasicLit:
				assert.NotRegexp(t, engines, node.Value, name)
			}
		}
	})
}
