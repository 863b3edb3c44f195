// Package e2e tests Bobbin through its built programs, as a user would call them.
package e2e
