package client

// SetHeader sets a header on the messages that leave from now on, open ones
// included. To mark one message, set it before each [Sender.SendMessage].
func (s *Sender) SetHeader(key, value string) { s.header.Set(key, value) }
