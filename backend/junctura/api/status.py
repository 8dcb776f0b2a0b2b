"""Workers, queues and disk."""

from fastapi import APIRouter

router = APIRouter(tags=["Status"])
