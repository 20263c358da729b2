PROTOS += recording
