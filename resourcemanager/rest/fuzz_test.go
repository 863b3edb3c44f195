package rest

import (
	"encoding/json"
	"testing"
)

func FuzzSubmission(f *testing.F) {
	f.Add([]byte(`{"application-id":"application_1_0001","max-app-attempts":"2","resource":{"memory":1024,"vCores":"1"},
		"am-container-spec":{"commands":{"command":"true"},"environment":{"entry":{"key":"A","value":"b"}},
		"local-resources":{"entry":[{"key":"f","value":{"resource":"file:///f","type":"FILE"}}]}}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		var s submission
		if json.Unmarshal(body, &s) == nil {
			if translated, err := s.translate(); translated == nil && err == nil {
				t.Error("neither a submission nor an error")
			}
		}
	})
}
