LIBRARIES += libevent_extra
PROTOS += metrics
