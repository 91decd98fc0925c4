package handoff

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAJobRunsBesideItsCallerAndNoneFollowsAFailure(t *testing.T) {
	var line Line
	proceed, ran := make(chan struct{}), false
	require.NoError(t, line.Start(func() error { <-proceed; return io.EOF }))
	close(proceed)
	require.ErrorIs(t, line.Start(func() error { ran = true; return nil }), io.EOF)
	require.ErrorIs(t, line.Wait(), io.EOF)
	assert.False(t, ran)
}
