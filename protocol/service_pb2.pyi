from protocol import messages_pb2 as _messages_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Nothing(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Hello(_message.Message):
    __slots__ = ("protocol", "release", "process", "labels")
    PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    RELEASE_FIELD_NUMBER: _ClassVar[int]
    PROCESS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    protocol: int
    release: str
    process: bytes
    labels: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, protocol: _Optional[int] = ..., release: _Optional[str] = ..., process: _Optional[bytes] = ..., labels: _Optional[_Iterable[str]] = ...) -> None: ...

class Overview(_message.Message):
    __slots__ = ("release", "sites")
    class Site(_message.Message):
        __slots__ = ("name", "absence", "release", "labels")
        NAME_FIELD_NUMBER: _ClassVar[int]
        ABSENCE_FIELD_NUMBER: _ClassVar[int]
        RELEASE_FIELD_NUMBER: _ClassVar[int]
        LABELS_FIELD_NUMBER: _ClassVar[int]
        name: str
        absence: str
        release: str
        labels: _containers.RepeatedScalarFieldContainer[str]
        def __init__(self, name: _Optional[str] = ..., absence: _Optional[str] = ..., release: _Optional[str] = ..., labels: _Optional[_Iterable[str]] = ...) -> None: ...
    RELEASE_FIELD_NUMBER: _ClassVar[int]
    SITES_FIELD_NUMBER: _ClassVar[int]
    release: str
    sites: _containers.RepeatedCompositeFieldContainer[Overview.Site]
    def __init__(self, release: _Optional[str] = ..., sites: _Optional[_Iterable[_Union[Overview.Site, _Mapping]]] = ...) -> None: ...

class Piece(_message.Message):
    __slots__ = ("data",)
    DATA_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    def __init__(self, data: _Optional[bytes] = ...) -> None: ...

class JobName(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class JobStatus(_message.Message):
    __slots__ = ("name", "analyst", "command", "label", "submitted", "state", "detail", "done", "total", "starts", "sites")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ANALYST_FIELD_NUMBER: _ClassVar[int]
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    SUBMITTED_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    DONE_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    STARTS_FIELD_NUMBER: _ClassVar[int]
    SITES_FIELD_NUMBER: _ClassVar[int]
    name: str
    analyst: str
    command: str
    label: str
    submitted: str
    state: str
    detail: str
    done: int
    total: int
    starts: int
    sites: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., analyst: _Optional[str] = ..., command: _Optional[str] = ..., label: _Optional[str] = ..., submitted: _Optional[str] = ..., state: _Optional[str] = ..., detail: _Optional[str] = ..., done: _Optional[int] = ..., total: _Optional[int] = ..., starts: _Optional[int] = ..., sites: _Optional[_Iterable[str]] = ...) -> None: ...
