package auth

// Account names whose share of a daemon's memory a principal uses. All of a user's masters have one between them.
func (p Principal) Account() string {
	if p.Role == RoleAttempt {
		return p.Name + "'s masters"
	}
	return p.String()
}
