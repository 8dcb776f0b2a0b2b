"""Projects, and whom they are shared with."""

from fastapi import APIRouter

router = APIRouter(tags=["Projects"])
