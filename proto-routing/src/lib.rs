//! Sans-IO link protocol between Spinetail routers.
