"""Single traces, for browsing."""

from fastapi import APIRouter

router = APIRouter(tags=["Traces"])
