# libtenon, and its clients.
