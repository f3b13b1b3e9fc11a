"""Links to the plant: one PLC handshake over Modbus TCP, OPC UA, EtherNet/IP or S7, and results over MQTT."""
