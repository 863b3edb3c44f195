package e2e_test

import (
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }
