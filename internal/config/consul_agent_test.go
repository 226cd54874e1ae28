package config_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestConsulsVariablesFillInABlock(t *testing.T) {
	t.Setenv("CONSUL_HTTP_ADDR", "127.0.0.1:8501")
	t.Setenv("CONSUL_HTTP_SSL", "true")
	t.Setenv("CONSUL_HTTP_SSL_VERIFY", "false")
	agent, _, err := load(t, "-dev")
	require.NoError(t, err)
	require.Empty(t, agent.ConsulAgent.Address, "without a block they are for the commands")

	agent, _, err = load(t, "-dev", "-consul-verify-ssl")
	require.NoError(t, err)
	require.Equal(t, "127.0.0.1:8501", agent.ConsulAgent.Address)
	require.True(t, agent.ConsulAgent.SSL)
	require.True(t, agent.ConsulAgent.VerifySSL)

	t.Setenv("CONSUL_HTTP_SSL_VERIFY", "perhaps")
	_, _, err = load(t, "-dev", "-consul-ssl")
	require.ErrorContains(t, err, `CONSUL_HTTP_SSL_VERIFY must be true or false, not "perhaps"`)
}
